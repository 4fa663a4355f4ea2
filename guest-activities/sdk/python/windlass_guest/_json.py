"""Between JSON and the types in an activity's annotations."""

import base64
import dataclasses
import json
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from . import _numbers
from ._failure import Failure
from ._text import well_formed

Reader = Callable[[Any, str], Any]
"""Checks and converts a JSON value. The second argument is its path, for messages."""

_NAMES: dict[Any, str] = {
    type(None): "null",
    bool: "a boolean",
    int: "an integer",
    float: "a number",
    str: "a string",
    list: "an array",
    dict: "an object",
}
_PARSERS: dict[Any, Callable[[str], Any]] = {
    date: date.fromisoformat,
    datetime: datetime.fromisoformat,
    time: time.fromisoformat,
    Decimal: Decimal,
    UUID: UUID,
}


def loads(text: str) -> Any:
    """Like `json.loads`, but a number that is passed on keeps its value."""
    return _DECODER.decode(text)


def loads_compact(text: str) -> Any:
    """Like `loads`, for what the host wrote, which has nothing before or after the value."""
    return _DECODER.raw_decode(text)[0]


def loads_keeping_spelling(text: str) -> Any:
    """Like `loads`, for a value that may be read as a `Decimal`, to which `1.10` is not `1.1`."""
    return _DECODER_FOR_DECIMALS.decode(text)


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


def input_reader(hint: Any) -> Callable[[str], Any]:
    """Works out once, when the component is built, how to read the host's JSON text as `hint`."""
    records: dict[Any, Reader] = {}
    read = reader(hint, records)
    decoder = _DECODER_FOR_DECIMALS if Decimal in records else _DECODER
    return lambda text: read(decoder.raw_decode(text)[0], "")


def reader(hint: Any, records: dict[Any, Reader]) -> Reader:
    """`records` gathers the classes met so far, which ends the recursion of a tree type."""
    kind, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint in (Any, object):
        return lambda value, _path: value
    if hint is None:
        return reader(type(None), records)
    if alias := getattr(hint, "__value__", None) or getattr(hint, "__supertype__", None):
        return reader(alias, records)
    if kind in (typing.Union, types.UnionType):
        return _union([reader(option, records) for option in arguments if option is not type(None)], arguments)
    if kind is typing.Literal:
        return _choice([(option, option) for option in arguments])
    if isinstance(kind, type) and issubclass(kind, Enum):
        return _choice([(member.value, member) for member in kind])
    if dataclasses.is_dataclass(kind) or typing.is_typeddict(kind):
        return records.get(kind) or _record(kind, records)
    if kind in (list, Sequence):
        item = reader(arguments[0] if arguments else Any, records)
        return lambda value, path: [item(each, f"{path}[{at}]") for at, each in enumerate(_expect(list, value, path))]
    if kind is tuple:
        return _tuple(arguments or (Any, ...), records)
    if kind is bytes:
        return _bytes
    if kind in (dict, Mapping) and (not arguments or arguments[0] in (str, Any)):
        item = reader(arguments[1] if arguments else Any, records)
        return lambda value, path: {
            key: item(each, f"{path}.{key}") for key, each in _expect(dict, value, path).items()
        }
    if kind in _PARSERS:
        return records.setdefault(kind, _parsed(kind))
    if kind in _NAMES and not arguments:
        return lambda value, path: _expect(kind, value, path)
    raise TypeError(f"JSON cannot be read as {hint!r}; use a dataclass, a TypedDict or a JSON type")


def _misfit(path: str, cause: str) -> Failure:
    return Failure.validation(f"input field `{path.removeprefix('.')}`: {cause}" if path else f"input: {cause}")


def _expect(kind: type, value: Any, path: str) -> Any:
    if type(value) is kind or (kind is float and type(value) is int):
        return value
    raise _misfit(path, f"expected {_NAMES[kind]}, got {_NAMES[type(value)]}")


def _parsed(kind: type) -> Reader:
    def read(value: Any, path: str) -> Any:
        is_number = kind is Decimal and type(value) in (int, float)
        text = _numbers.digits_of(value) if is_number else _expect(str, value, path)
        try:
            return _PARSERS[kind](text)
        except (ValueError, ArithmeticError):
            raise _misfit(path, f"{dumps(value)} is not a valid {kind.__name__}") from None

    return read


def _bytes(value: Any, path: str) -> bytes:
    text = _expect(str, _expect(dict, value, path).get("base64"), f"{path}.base64")
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise _misfit(f"{path}.base64", "expected base64") from None


def _tuple(hints: tuple[Any, ...], records: dict[Any, Reader]) -> Reader:
    items = [reader(hint, records) for hint in hints if hint is not ...]

    def read(value: Any, path: str) -> Any:
        given = _expect(list, value, path)
        readers = items * len(given) if hints[-1] is ... else items
        if len(readers) != len(given):
            raise _misfit(path, f"expected {len(readers)} items, got {len(given)}")
        return tuple(item(given[at], f"{path}[{at}]") for at, item in enumerate(readers))

    return read


def _choice(options: list[tuple[Any, Any]]) -> Reader:
    def read(value: Any, path: str) -> Any:
        for written, meant in options:
            if type(written) is type(value) and written == value:
                return meant
        raise _misfit(path, f"expected one of {', '.join(dumps(written) for written, _ in options)}")

    return read


def _union(options: list[Reader], hints: tuple[Any, ...]) -> Reader:
    def read(value: Any, path: str) -> Any:
        if value is None and type(None) in hints:
            return None
        causes = []
        for option in options:
            try:
                return option(value, path)
            except Failure as misfit:
                causes.append(misfit.detail)
        raise Failure.validation("; or ".join(causes))

    return read


def _record(kind: Any, records: dict[Any, Reader]) -> Reader:
    def read(value: Any, path: str) -> Any:
        given = _expect(dict, value, path)
        if missing := [name for name in fields if name in required and name not in given]:
            raise _misfit(path, f"missing field `{missing[0]}`")
        known = {name: field(given[name], f"{path}.{name}") for name, field in fields.items() if name in given}
        return given | known if is_dict else kind(**known)

    records[kind] = read
    hints = typing.get_type_hints(kind)
    is_dict = typing.is_typeddict(kind)
    if is_dict:
        # `__required_keys__` cannot see a `NotRequired` in a postponed annotation.
        marked = typing.get_type_hints(kind, include_extras=True)
        required = {
            name for name in kind.__required_keys__ if typing.get_origin(marked[name]) is not typing.NotRequired
        }
    else:
        declared = [field for field in dataclasses.fields(kind) if field.init]
        hints = {field.name: hints[field.name] for field in declared}
        required = {field.name for field in declared if field.default is field.default_factory is dataclasses.MISSING}
    fields = {name: reader(hint, records) for name, hint in hints.items()}
    return read
