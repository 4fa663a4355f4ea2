import random
import unittest
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from email import message_from_bytes
from encodings.aliases import aliases
from urllib.parse import unquote

from windlass_guest import Failure, http
from windlass_guest.testing import Host

URL = "https://a.example/"


@dataclass
class Line:
    price: Decimal


def sent(**options):
    requests = []
    with Host(http=lambda request: requests.append(request) or http.Response(200)):
        http.post(URL, **options)
    return requests[0]


class RequestTest(unittest.TestCase):
    def test_a_query_and_a_form_are_flattened_alike(self):
        values = {
            "metadata": {"order": 7, "none": None},
            "tag": ("a", False, None),
            "items": [Line(Decimal("1E+2"))],
            "at": datetime(2030, 1, 2),
            "half": "\ud83d",
        }
        expected = "metadata[order]=7&tag=a&tag=false&items[0][price]=100&at=2030-01-02T00:00:00&half=\ufffd"
        request = sent(query=values, form=values)
        self.assertEqual(unquote(request.url), f"{URL}?{expected}")
        self.assertEqual(unquote(request.body), expected)
        self.assertEqual(request.headers, {"content-type": "application/x-www-form-urlencoded"})

    def test_bytes_go_out_intact(self):
        content = bytes(range(256))
        self.assertEqual(sent(body=bytearray(content)).body, content)
        self.assertEqual(sent(form={"raw": b"\0\xff"}).body, b"raw=%00%FF")

        request = sent(form={"raw": content}, files={"scans": [("a.png", content, "image/png"), content]})
        message = message_from_bytes(f"content-type: {request.headers['content-type']}\r\n\r\n".encode() + request.body)
        self.assertEqual(
            [
                (part.get_filename(), part.get_content_type(), part.get_payload(decode=True))
                for part in message.get_payload()
            ],
            [
                ("raw", "application/octet-stream", content),
                ("a.png", "image/png", content),
                ("scans", "application/octet-stream", content),
            ],
        )

    def test_what_has_no_form_is_refused(self):
        for options, detail in [
            ({"query": {"a": {"b": object()}}}, "field `a\\[b\\]` has type object"),
            ({"body": {"a": 1}}, "must be text or bytes, not dict"),
            ({"form": {}, "json": {}}, "cannot go with"),
            ({"form": {"a": http.File("a", b"")}}, "only a multipart body"),
            ({"files": {"a": http.File("a", b"", "text/plain\r\nb: c")}}, "content type of file `a`"),
        ]:
            with self.assertRaisesRegex(Failure, detail) as caught:
                sent(**options)
            self.assertTrue(caught.exception.permanent)


class ResponseTest(unittest.TestCase):
    def test_a_refused_post_stays_transient_if_its_body_does_not_parse(self):
        with Host(http=lambda _: http.Response(503, b"<html>")), self.assertRaises(Failure) as caught:
            http.post(URL).json()
        self.assertFalse(caught.exception.permanent)

    def test_any_bytes_in_any_charset_are_text(self):
        chance = random.Random(1)
        for charset in [*sorted(set(aliases.values())), "idna", "undefined", "\0", "é", '"', ""]:
            for _ in range(20):
                body = chance.randbytes(chance.randrange(12))
                response = http.Response(200, body, {"content-type": f"text/plain; charset={charset}"})
                self.assertIsInstance(response.text, str)
                with suppress(Failure):
                    response.json()
