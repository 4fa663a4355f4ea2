"""The functions that a component exports."""

import inspect
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, overload

from . import _json, _numbers
from ._failure import Failure

F = TypeVar("F", bound=Callable[..., object])
Schema = Mapping[str, Any]


@dataclass
class Function:
    body: Callable[..., object]
    input_schema: Schema | None
    output_schema: Schema | None
    persist_on_close: bool

    @cached_property
    def reader(self) -> Callable[[str], Any] | None:
        """Made after the module has loaded, so that annotations may name classes further down."""
        parameters = list(inspect.signature(self.body).parameters)
        return _json.input_reader(typing.get_type_hints(self.body).get(parameters[0], Any)) if parameters else None


FUNCTIONS: dict[str, Function] = {}


@overload
def activity(body: F, /) -> F: ...
@overload
def activity(
    *,
    name: str | None = None,
    input_schema: Schema | None = None,
    output_schema: Schema | None = None,
    persist_on_close: bool = False,
) -> Callable[[F], F]: ...
def activity(
    body: F | None = None,
    /,
    *,
    name: str | None = None,
    input_schema: Schema | None = None,
    output_schema: Schema | None = None,
    persist_on_close: bool = False,
) -> F | Callable[[F], F]:
    """Exports a function of one argument, or none. Its input is checked against the argument's annotation."""

    def export(body: F) -> F:
        exported = name or body.__name__
        if exported in FUNCTIONS:
            raise ValueError(f"two activities are named `{exported}`")
        if inspect.iscoroutinefunction(body):
            raise TypeError(f"activity `{exported}` is async; make it a plain function")
        if len(inspect.signature(body).parameters) > 1:
            raise TypeError(f"activity `{exported}` takes several arguments; make them the fields of one dataclass")
        FUNCTIONS[exported] = Function(body, input_schema, output_schema, persist_on_close)
        return body

    return export if body is None else export(body)


def run(name: str, text: str) -> str:
    """Runs a function on JSON text."""
    function = FUNCTIONS.get(name)
    if function is None:
        raise Failure.configuration(f"this component has no function `{name}`")
    _numbers.forget_unused()
    output = function.body(function.reader(text)) if function.reader else function.body()
    try:
        return _json.dumps(output)
    except (TypeError, ValueError, RecursionError) as error:
        raise Failure(f"the output is not JSON: {error}", permanent=True) from None
