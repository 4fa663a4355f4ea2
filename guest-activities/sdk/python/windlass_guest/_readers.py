"""From an annotation to a reader, which checks and converts JSON. It is worked out once, in the build."""

import types
import typing
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from enum import Enum, Flag
from typing import Any

from . import _json, _records, _scalars, _unions
from ._scalars import expect
from ._unions import Fit, Reader, misfit


def of_text(hint: Any) -> Callable[[str], Any]:
    """Reads an input from the host's JSON text."""
    builder = _Builder(is_input=True)
    read = builder.reader(hint)
    decode = _json.loads_keeping_spelling if builder.has_decimals else _json.loads_compact
    return lambda text: read(decode(text), "", None)


def of_value(hint: Any, *, is_input: bool) -> Callable[[Any], Any]:
    read = _Builder(is_input=is_input).reader(hint)
    return lambda value: read(value, "", None)


class _Builder:
    def __init__(self, *, is_input: bool) -> None:
        self.is_input = is_input
        self.has_decimals = False
        # Those met so far, which ends the recursion of a tree type.
        self.records: dict[Any, Reader] = {}

    def reader(self, hint: Any) -> Reader:
        kind = _records.class_of(hint)
        arguments = typing.get_args(hint)
        if hint in (Any, object):
            return _scalars.anything
        if hint is None:
            return _scalars.plain(type(None))
        if alias := getattr(hint, "__value__", None) or getattr(hint, "__supertype__", None):
            return self.reader(alias)
        if kind in (typing.Union, types.UnionType):
            return self._union(arguments)
        if kind is typing.Literal:
            return _scalars.choice([(_json.simplified(option), option) for option in arguments])
        if isinstance(kind, type) and issubclass(kind, Flag):
            return _scalars.flags(kind)
        if isinstance(kind, type) and issubclass(kind, Enum):
            return _scalars.choice([(member.value, member) for member in kind])
        if _records.is_record(hint):
            return self.records.get(hint) or self._record(hint)
        if kind in (list, Sequence):
            return self._list(arguments[0] if arguments else Any)
        if kind is tuple:
            return self._tuple(arguments or (Any, ...))
        if isinstance(kind, type) and issubclass(kind, tuple) and hasattr(kind, "_fields"):
            return self._named_tuple(hint)
        if kind is bytes:
            return _scalars.binary
        if kind in (dict, Mapping) and (not arguments or arguments[0] in (str, int, Any)):
            return self._dict(*(arguments or (str, Any)))
        if kind in _scalars.PARSERS:
            self.has_decimals |= kind is Decimal
            return _scalars.parsed(kind)
        if kind in _scalars.NAMES and not arguments:
            return _scalars.plain(kind)
        raise TypeError(f"JSON cannot be read as {hint!r}; use a dataclass, a TypedDict or a JSON type")

    def _union(self, hints: tuple[Any, ...]) -> Reader:
        options = [self.reader(hint) for hint in hints if hint is not type(None)]
        records = filter(_records.is_record, hints)
        _unions.refuse_twins([(_records.class_of(hint), _records.field_hints(hint)) for hint in records])
        read = options[0] if len(options) == 1 else _unions.best_of(options)
        return _unions.optional(read) if type(None) in hints else read

    def _record(self, hint: Any) -> Reader:
        record = _records.Record(_records.class_of(hint), is_input=self.is_input)
        self.records[hint] = record.read
        hints = _records.field_hints(hint)
        # Tags come first, so that a union leaves a wrong option before it has gone down a whole tree.
        for name in sorted(hints, key=lambda name: typing.get_origin(hints[name]) is not typing.Literal):
            finished = dict(self.records)
            try:
                record.fields[name] = self.reader(hints[name])
            except (TypeError, NameError):
                if name not in record.late:
                    raise
                self.records = finished  # The class fills this field itself, as with a lock or a cache.
        return record.read

    def _list(self, hint: Any) -> Reader:
        item = self.reader(hint)

        def read(value: Any, path: str, fit: Fit | None) -> Any:
            return [item(each, f"{path}[{at}]", fit) for at, each in enumerate(expect(list, value, path))]

        return read

    def _dict(self, key_hint: Any, hint: Any) -> Reader:
        item = self.reader(hint)

        def read(value: Any, path: str, fit: Fit | None) -> Any:
            items = {key: item(each, f"{path}.{key}", fit) for key, each in expect(dict, value, path).items()}
            if fit is not None:
                fit.undeclared_keys += len(items)
            if key_hint is int:
                return {_scalars.integer_key(key, path): each for key, each in items.items()}
            return items

        return read

    def _tuple(self, hints: tuple[Any, ...]) -> Reader:
        items = [self.reader(hint) for hint in hints if hint is not ...]

        def read(value: Any, path: str, fit: Fit | None) -> Any:
            given = expect(list, value, path)
            readers = items * len(given) if ... in hints else items
            if len(readers) != len(given):
                raise misfit(path, f"expected {len(readers)} items, got {len(given)}")
            return tuple(item(given[at], f"{path}[{at}]", fit) for at, item in enumerate(readers))

        return read

    def _named_tuple(self, hint: Any) -> Reader:
        kind = _records.class_of(hint)

        def read(value: Any, path: str, fit: Fit | None) -> Any:
            if fit is not None:
                fit.classes.append(kind)
            return kind._make(items(value, path, fit))

        if hint not in self.records:
            self.records[hint] = read
            hints = _records.field_hints(hint)
            items = self._tuple(tuple(hints.get(name, Any) for name in kind._fields))
        return self.records[hint]
