"""Readers of the types that have no annotations within them."""

import base64
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum, Flag
from typing import Any
from uuid import UUID

from . import _json, _numbers
from ._unions import Fit, Reader, misfit

NAMES: dict[Any, str] = {
    type(None): "null",
    bool: "a boolean",
    int: "an integer",
    float: "a number",
    str: "a string",
    list: "an array",
    dict: "an object",
}
PARSERS: dict[Any, Callable[[str], Any]] = {
    date: date.fromisoformat,
    datetime: datetime.fromisoformat,
    time: time.fromisoformat,
    Decimal: Decimal,
    UUID: UUID,
}


def expect(kind: type, value: Any, path: str) -> Any:
    if type(value) is kind or (kind is float and type(value) is int):
        return value
    raise misfit(path, f"expected {NAMES[kind]}, got {NAMES[type(value)]}")


def anything(value: Any, _path: str, fit: Fit | None) -> Any:
    if fit is not None:
        fit.loose_values += 1
        fit.undeclared_keys += len(value) if isinstance(value, dict) else 0
    return value


def plain(kind: type) -> Reader:
    def read(value: Any, path: str, fit: Fit | None) -> Any:
        if fit is not None and (kind is str or type(value) is not kind):
            fit.loose_values += 1
        return expect(kind, value, path)

    return read


def parsed(kind: type) -> Reader:
    def read(value: Any, path: str, fit: Fit | None) -> Any:
        is_number = kind is Decimal and type(value) in (int, float)
        text = _numbers.digits_of(value) if is_number else expect(str, value, path)
        try:
            meant = PARSERS[kind](text)
        except (ValueError, ArithmeticError):
            raise misfit(path, f"{_json.dumps(value)} is not a valid {kind.__name__}") from None
        if fit is not None and _json.simplified(meant) != value:
            fit.loose_values += 1
        return meant

    return read


def binary(value: Any, path: str, fit: Fit | None) -> bytes:
    text = expect(str, expect(dict, value, path).get("base64"), f"{path}.base64")
    if fit is not None:
        fit.unknown_keys += len(value) - 1
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise misfit(f"{path}.base64", "expected base64") from None


def choice(options: list[tuple[Any, Any]]) -> Reader:
    def read(value: Any, path: str, fit: Fit | None) -> Any:
        for written, meant in options:
            if type(written) is type(value) and written == value:
                if fit is not None and isinstance(meant, Enum):
                    fit.classes.append(type(meant))
                return meant
        raise misfit(path, f"expected one of {', '.join(_json.dumps(written) for written, _ in options)}")

    return read


def flags(kind: type[Flag]) -> Reader:
    def read(value: Any, path: str, fit: Fit | None) -> Flag:
        if fit is not None:
            fit.classes.append(kind)
        try:
            return kind(expect(int, value, path))
        except ValueError:
            raise misfit(path, f"{value} is not a valid {kind.__name__}") from None

    return read


def integer_key(key: str, path: str) -> int:
    if key.removeprefix("-").isdecimal() and str(int(key)) == key:
        return int(key)
    raise misfit(f"{path}.{key}", "expected an integer as the key")
