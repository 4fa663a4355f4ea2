"""Queries, forms and multipart bodies."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from . import _json, _numbers
from ._failure import Failure
from ._text import well_formed

URLENCODED = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

_BYTES = bytes | bytearray | memoryview
# As browsers do, so that a name cannot end its quotes or its header.
_HEADER_ESCAPES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A"})


@dataclass(frozen=True)
class File:
    """A file in a multipart body."""

    name: str
    content: bytes | str
    content_type: str = "application/octet-stream"


Field = tuple[str, str | bytes | File]


def fields(values: object) -> list[Field]:
    """Flattens a mapping or a dataclass: `tag=a&tag=b`, `metadata[order]=7`, `items[0][price]=5`."""
    members = _plain(values)
    if not isinstance(members, Mapping):
        raise Failure.validation(f"the fields of a query or form must be a mapping, not {type(values).__name__}")
    return [field for name, value in members.items() for field in _flatten(str(name), value, may_repeat=True)]


def files(values: Mapping[str, Any]) -> list[Field]:
    """Each value is a `File`, a tuple of its arguments, its content alone, or a list of those."""
    listed = {name: value if isinstance(value, list) else [value] for name, value in values.items()}
    return [(name, _file(name, each)) for name, value in listed.items() for each in value if each is not None]


def urlencoded(pairs: list[Field]) -> str:
    return "&".join(f"{quote(as_bytes(name), safe='')}={_escaped(name, value)}" for name, value in pairs)


def multipart(pairs: list[Field]) -> tuple[str, bytes]:
    """Returns the content type, which names the boundary, and the body."""
    boundary = os.urandom(16).hex()
    pieces = []
    for name, value in pairs:
        part = File(name, value) if isinstance(value, bytes) else value
        head = f'--{boundary}\r\nContent-Disposition: form-data; name="{name.translate(_HEADER_ESCAPES)}"'
        if isinstance(part, File):
            if not part.content_type.isprintable():
                raise Failure.validation(f"the content type of file `{name}` is malformed")
            head += f'; filename="{part.name.translate(_HEADER_ESCAPES)}"\r\nContent-Type: {part.content_type}'
        pieces += [head, "\r\n\r\n", part.content if isinstance(part, File) else part, "\r\n"]
    pieces.append(f"--{boundary}--\r\n")
    return f"{MULTIPART}; boundary={boundary}", b"".join(map(as_bytes, pieces))


def as_bytes(content: object) -> bytes:
    if isinstance(content, str):
        return well_formed(content).encode()
    if isinstance(content, _BYTES):
        return bytes(content)
    raise Failure.validation(f"a body or file must be text or bytes, not {type(content).__name__}")


def _file(name: str, value: Any) -> File:
    if isinstance(value, File):
        return value
    return File(*value) if isinstance(value, tuple) else File(name, value)


def _escaped(name: str, value: str | bytes | File) -> str:
    if isinstance(value, File):
        raise Failure.validation(f"field `{name}` is a file, which only a multipart body can hold")
    return quote(as_bytes(value), safe="")


def _plain(value: object) -> object:
    return value if isinstance(value, File | _BYTES) else _json.simplified(value)


def _is_nested(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | _BYTES)


def _flatten(name: str, given: object, *, may_repeat: bool = False) -> Iterator[Field]:
    value = f"{given:f}" if isinstance(given, Decimal) else _plain(given)
    if isinstance(value, Mapping):
        for key, member in value.items():
            yield from _flatten(f"{name}[{key}]", member)
    elif isinstance(value, Collection) and _is_nested(value):
        repeats = may_repeat and not any(_is_nested(_plain(item)) for item in value)
        for index, item in enumerate(value):
            yield from _flatten(name if repeats else f"{name}[{index}]", item)
    elif value is not None:
        yield name, _scalar(name, value)


def _scalar(name: str, value: object) -> str | bytes | File:
    if isinstance(value, str | File):
        return value
    if isinstance(value, _BYTES):
        return bytes(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return _numbers.digits_of(value)
    if type(value).__str__ is object.__str__:
        raise Failure.validation(f"field `{name}` has type {type(value).__name__}, which has no text to send")
    return str(value)
