"""Bytes from outside, whole and damaged."""

import contextlib
import random

from windlass._errors import ApiError, api_error
from windlass._http import AnswerReader

BODY = b'{"type": "about:blank", "status": 503, "detail": "busy", "n": [1e999, 0.10000000000000000001]}'
ANSWERS = [
    b"HTTP/1.1 503 Busy\r\nRetry-After: 2\r\ncontent-length: %d\r\n\r\n%b" % (len(BODY), BODY),
    b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 503 Busy\r\nretry-after: 2\r\ntransfer-encoding: chunked\r\n\r\n"
    b"%x\r\n%b\r\n0\r\n\r\n" % (len(BODY), BODY),
]


def read_in_pieces(data, chance):
    reader = AnswerReader()
    while data and not reader.is_complete:
        cut = chance.randint(1, 40)
        reader.feed(data[:cut])
        data = data[cut:]
    return reader.answer()


def test_an_answer_is_the_same_however_it_is_cut():
    chance = random.Random(1)
    for answer in ANSWERS * 100:
        assert read_in_pieces(answer, chance) == (503, BODY, 2.0)


def test_a_damaged_answer_is_an_error_of_the_connection_or_the_api():
    chance = random.Random(2)
    for answer in ANSWERS * 2000:
        damaged = bytearray(answer)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(damaged))
            damaged[at : at + chance.randint(0, 3)] = chance.randbytes(chance.randint(0, 3))
        with contextlib.suppress(ConnectionError):
            status, body, _ = read_in_pieces(bytes(damaged), chance)
            error = api_error(status, body, is_reply=True)
            assert isinstance(error, ApiError)
            assert str(error)
