"""Reading a JSON object as a dataclass or a TypedDict."""

import dataclasses
import typing
from dataclasses import MISSING
from typing import Any, TypeVar

from ._scalars import expect
from ._unions import Fit, Reader, misfit


def class_of(hint: Any) -> Any:
    return typing.get_origin(hint) or hint


def is_record(hint: Any) -> bool:
    return dataclasses.is_dataclass(class_of(hint)) or typing.is_typeddict(class_of(hint))


def field_hints(hint: Any) -> dict[str, Any]:
    """With the arguments of a generic class filled in."""
    kind = class_of(hint)
    hints = typing.get_type_hints(kind)
    if dataclasses.is_dataclass(kind):
        hints = {field.name: hints[field.name] for field in dataclasses.fields(kind)}
    arguments = dict(zip(getattr(kind, "__parameters__", ()), typing.get_args(hint), strict=False))
    return {name: _filled(each, arguments) for name, each in hints.items()}


def _filled(hint: Any, arguments: dict[TypeVar, Any]) -> Any:
    if isinstance(hint, TypeVar):
        return arguments.get(hint, hint)
    if typing.get_origin(hint) and (parameters := getattr(hint, "__parameters__", ())):
        return hint[tuple(arguments.get(each, each) for each in parameters)]
    return hint


class Record:
    """Its owner fills in `fields`, which may lead back to this record."""

    def __init__(self, kind: Any, *, is_input: bool) -> None:
        self.kind = kind
        self.is_dict = typing.is_typeddict(kind)
        self.fields: dict[str, Reader] = {}
        self.required = _required_keys(kind) if self.is_dict else _required_arguments(kind)
        # The fields with `init=False`.
        self.late = [] if self.is_dict else [field.name for field in dataclasses.fields(kind) if not field.init]
        # An input may come from outside, so it must not set them.
        self.restored = [] if is_input else self.late

    def read(self, value: Any, path: str, fit: Fit | None) -> Any:
        given = expect(dict, value, path)
        for name in self.required:
            if name not in given:
                raise misfit(path, f"missing field `{name}`")
        if fit is not None:
            return self._measure(given, path, fit)
        late = self.late
        known = {
            name: read(given[name], f"{path}.{name}", None)
            for name, read in self.fields.items()
            if name in given and name not in late
        }
        if self.is_dict:
            return given | known
        record = self.kind(**known)
        for name in self.restored:
            self._restore(record, name, given, path)
        return record

    def _measure(self, given: dict[str, Any], path: str, fit: Fit) -> None:
        fit.classes.append(self.kind)
        fit.unknown_keys += len(given.keys() - self.fields.keys())
        if not self.is_dict and self.fields.keys() - given.keys():
            fit.records_with_defaults += 1
        for name, read in self.fields.items():
            is_unset = name in self.late and given.get(name) is None
            if name in given and not is_unset:
                read(given[name], f"{path}.{name}", fit)

    def _restore(self, record: object, name: str, given: dict[str, Any], path: str) -> None:
        if name in given and name in self.fields and given[name] is not getattr(record, name, MISSING):
            object.__setattr__(record, name, self.fields[name](given[name], f"{path}.{name}", None))


def _required_keys(kind: Any) -> list[str]:
    # `__required_keys__` cannot see a `NotRequired` in a postponed annotation.
    marked = typing.get_type_hints(kind, include_extras=True)
    return [
        name
        for name, hint in marked.items()
        if name in kind.__required_keys__ and typing.get_origin(hint) is not typing.NotRequired
    ]


def _required_arguments(kind: Any) -> list[str]:
    arguments = [field for field in dataclasses.fields(kind) if field.init]
    return [field.name for field in arguments if field.default is field.default_factory is MISSING]
