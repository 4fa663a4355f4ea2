"""JSON that keeps every digit."""

import json
import os
from collections.abc import Iterator, Mapping
from datetime import date, time
from decimal import Decimal, InvalidOperation
from typing import Any, Self, TypeVar

import msgspec

T = TypeVar("T")

VALUE_BYTES = 16 << 20
"""The host's limit on an input, an output or an event."""

_FLOAT_DIGITS = 15  # A float gives any number of this many digits back.


class ExactFloat(float):
    """A number that a float would change. It computes as a float, and is printed and passed on with its own digits."""

    __slots__ = ("_digits",)
    _digits: str

    def __new__(cls, digits: str) -> Self:
        number = super().__new__(cls, digits)
        number._digits = digits
        return number

    def __repr__(self) -> str:
        return self._digits

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self._digits,)


def _read_float(digits: str) -> float:
    number = float(digits)
    if len(digits) <= _FLOAT_DIGITS and "e" not in digits and "E" not in digits:
        return number
    shortest = repr(number)
    try:
        is_whole = shortest == digits or Decimal(shortest) == Decimal(digits)
    except InvalidOperation:  # The exponent is beyond even a Decimal.
        is_whole = False
    return number if is_whole else ExactFloat(digits)


def decoder(shape: type[T]) -> msgspec.json.Decoder[T]:
    return msgspec.json.Decoder(shape, float_hook=_read_float)


loads = msgspec.json.Decoder(float_hook=_read_float).decode


def has_exact_float(text: msgspec.Raw) -> bool:
    fractions: list[str] = []
    msgspec.json.Decoder(float_hook=fractions.append).decode(text)
    return any(type(_read_float(digits)) is ExactFloat for digits in fractions)


def _simplified(value: Any) -> Any:
    """What stands for a value that msgspec does not know. Neither pydantic nor NumPy is imported for this."""
    if isinstance(value, ExactFloat):
        return msgspec.Raw(repr(value))
    if hasattr(type(value), "__pydantic_serializer__"):
        return msgspec.Raw(value.model_dump_json(by_alias=True))
    if isinstance(value, date | time):
        if value != value:  # pandas.NaT
            return None
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, int):
        return int(value)
    if type(value).__module__ == "numpy" and hasattr(value, "tolist") and value.dtype.kind in "biufUO":
        return value.tolist()
    if isinstance(value, tuple):  # msgspec writes any other tuple as an array.
        raise TypeError(f"JSON cannot hold a tuple as a key, such as {value!r:.100}")
    raise TypeError(f"JSON cannot hold a value of type {type(value).__name__}")


def _refuse_infinite_decimal(value: object) -> None:
    if isinstance(value, Decimal) and not value.is_finite():
        raise ValueError(value)


def _floats_in(value: object) -> Iterator[float]:
    if isinstance(value, float):
        yield value
    elif isinstance(value, dict | list | tuple | set | frozenset):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _floats_in(item)


def _simplified_for_checking(value: Any) -> Any:
    if hasattr(type(value), "__pydantic_serializer__") and "ser_json_inf_nan" not in value.model_config:
        return [float(number) for number in _floats_in(value.model_dump())]
    simple = _simplified(value)
    return None if isinstance(simple, msgspec.Raw) else simple


_encode = msgspec.json.Encoder(enc_hook=_simplified, decimal_format="number").encode
_check_finite = json.JSONEncoder(allow_nan=False, skipkeys=True, default=_refuse_infinite_decimal).encode


def dumps(value: object) -> bytes:
    """Raises TypeError, ValueError or RecursionError for a value that has no JSON form."""
    text = _encode(value)
    # msgspec writes a float that is not finite as null, and such a Decimal as what is no JSON.
    if b"null" in text or b"NaN" in text or b"Infinity" in text:
        plain = msgspec.to_builtins(value, builtin_types=(Decimal,), enc_hook=_simplified_for_checking)
        try:
            _check_finite(plain)
        except ValueError:
            raise ValueError("JSON cannot hold NaN or an infinity; use None") from None
    return text


def clipped(text: str, most_characters: int) -> str:
    """Text that is short enough and has a UTF-8 form. Its end is kept too, where a traceback has its cause."""
    if len(text) > most_characters:
        half = most_characters // 2
        text = f"{text[:half]}…{text[-half:]}"
    return text.encode(errors="backslashreplace").decode()
