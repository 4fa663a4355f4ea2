"""Parses JSON text, and writes it, also for the types that annotations may name."""

import base64
import dataclasses
import json
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from . import _numbers
from ._text import well_formed


def loads(text: str) -> Any:
    """Like `json.loads`, but a number that is passed on keeps its value."""
    return _DECODER.decode(text)


def loads_compact(text: str) -> Any:
    """Like `loads`, for what the host wrote, which has nothing before or after the value."""
    return _DECODER.raw_decode(text)[0]


def loads_keeping_spelling(text: str) -> Any:
    """Like `loads_compact`, for a value that may be read as a `Decimal`, to which `1.10` is not `1.1`."""
    return _DECODER_FOR_DECIMALS.raw_decode(text)[0]


def dumps(value: object) -> str:
    """JSON text for a value that may hold dataclasses, enums, dates, decimals, UUIDs and bytes."""
    return well_formed(_exact_text(value) if _numbers.any_are_noted() else _ENCODER.encode(value))


def simplified(value: object) -> object:
    """What stands for one of those types in JSON. Any other value is returned as it is."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    match value:
        case Enum():
            return value.value
        case date() | time():
            return value.isoformat()
        case Decimal() | UUID():
            return str(value)
        case bytes() | bytearray():
            return {"base64": base64.b64encode(value).decode()}
    return value


def _plain(value: object) -> object:
    plain = simplified(value)
    if plain is value:
        raise TypeError(f"JSON cannot hold a value of type {type(value).__name__}")
    return plain


def _exact_text(value: object) -> str:
    """The `json` module offers no way to write a number's own digits."""
    match value:
        case float() if digits := _numbers.noted_digits(value):
            return digits
        case None | str() | int() | float():
            return _ENCODER.encode(value)
        case list() | tuple():
            return "[" + ",".join([_exact_text(item) for item in value]) + "]"
        case dict():
            return "{" + ",".join([f"{_key_text(key)}:{_exact_text(each)}" for key, each in value.items()]) + "}"
    return _exact_text(_plain(value))


def _key_text(key: object) -> str:
    if isinstance(key, str):
        return _ENCODER.encode(key)
    return _ENCODER.encode({key: 0}).removeprefix("{").removesuffix(":0}")


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain)
_DECODER = json.JSONDecoder(parse_float=_numbers.keeping_value)
_DECODER_FOR_DECIMALS = json.JSONDecoder(parse_float=_numbers.keeping_spelling)
