"""From an activity's annotation to a reader that checks and converts its input."""

import dataclasses
import typing
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import msgspec
import msgspec.inspect

from . import _json
from ._failure import Failure

Reader = Callable[[msgspec.Raw], Any]
"""Raises a validation `Failure` that names the place."""

_MOST_MISFITS = 10


def reader_of(hint: Any) -> Reader:
    """Raises TypeError if JSON cannot be read as `hint`."""
    parts = list(_parts_of(hint, set()))
    if any(map(_is_pydantics, parts)):
        return _pydantic_reader(hint, has_decimals=any(part is Decimal for part in parts))
    for part in parts:
        if _is_plain_class(part):
            raise TypeError(f"JSON cannot be read as {part.__name__}; use a dataclass, a TypedDict or a pydantic model")
    return _msgspec_reader(hint)


def _parts_of(hint: Any, seen: set[int]) -> Iterator[Any]:
    """The hint and all that it is made of, down to the fields of its classes."""
    yield hint
    inner = list(typing.get_args(hint))
    if id(hint) not in seen:
        if _has_fields(hint):
            seen.add(id(hint))
            inner += typing.get_type_hints(hint, include_extras=True).values()
        elif isinstance(hint, type) and hasattr(hint, "model_fields"):
            seen.add(id(hint))
            inner += [field.annotation for field in hint.model_fields.values()]
        elif type(hint).__name__ == "TypeAliasType":
            seen.add(id(hint))
            inner.append(hint.__value__)
    if typing.get_origin(hint) is not typing.ClassVar:
        for part in inner:
            yield from _parts_of(part, seen)


def _has_fields(hint: Any) -> bool:
    return isinstance(hint, type) and (dataclasses.is_dataclass(hint) or hasattr(hint, "__required_keys__"))


def _is_pydantics(part: Any) -> bool:
    """A model, one of pydantic's own types, or a constraint that only pydantic would check."""
    kind = part if isinstance(part, type) else type(part)
    package = kind.__module__.partition(".")[0]
    has_schema = hasattr(kind, "__get_pydantic_core_schema__") or hasattr(kind, "__pydantic_validator__")
    return has_schema or package in ("pydantic", "annotated_types")


def _is_plain_class(part: Any) -> bool:
    if not isinstance(part, type) or part is object or _has_fields(part):
        return False
    return isinstance(msgspec.inspect.type_info(part), msgspec.inspect.CustomType)


def _msgspec_reader(hint: Any) -> Reader:
    decode = _json.decoder(hint).decode

    def read(text: msgspec.Raw) -> Any:
        try:
            return decode(text)
        except msgspec.ValidationError as misfit:
            raise Failure.validation(f"the input does not fit: {misfit}") from None

    return read


def _pydantic_reader(hint: Any, *, has_decimals: bool) -> Reader:
    import pydantic

    adapter = pydantic.TypeAdapter(hint)

    def read(text: msgspec.Raw) -> Any:
        try:
            # pydantic reads a JSON fraction through a float, also for a Decimal.
            if has_decimals and _json.has_exact_float(text):
                return adapter.validate_python(_json.loads(text))
            return adapter.validate_json(bytes(text))
        except pydantic.ValidationError as error:
            misfits = [f"{misfit['msg']} - at `{_path(misfit['loc'])}`" for misfit in error.errors()[:_MOST_MISFITS]]
            raise Failure.validation(f"the input does not fit: {'; '.join(misfits)}") from None

    return read


def _path(steps: tuple[int | str, ...]) -> str:
    return "$" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
