"""The functions that a component exports."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any, TypedDict, TypeVar, cast, overload

from . import _host, _json, _numbers, _readers
from ._declared import Declared, Schema, remember
from ._failure import Failure

F = TypeVar("F", bound=Callable[..., object])

_REHEARSALS = 100


@dataclass
class Function(Declared):
    output_schema: Schema | None
    persist_on_close: bool

    @cached_property
    def reader(self) -> Callable[[str], Any] | None:
        return self.input_reader(_readers.of_text)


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
        FUNCTIONS[exported] = function = Function(exported, body, input_schema, output_schema, persist_on_close)
        guarded = _guarded(body) if inspect.isfunction(body) else body
        remember(function, body, guarded)
        return cast(F, guarded)

    return export if body is None else export(body)


def _guarded(body: Callable[..., object]) -> Callable[..., object]:
    """A direct call from a workflow would be no step, and would run again whenever the body is rebuilt."""

    @wraps(body)
    def guarded(*arguments: object, **keywords: object) -> object:
        if _host.is_in_body:
            name = body.__name__
            raise TypeError(f"`{name}` is an activity, so a workflow runs it with `await flow.call({name}, …)`")
        return body(*arguments, **keywords)

    return guarded


def run(name: str, text: str) -> str:
    """Runs a function on JSON text."""
    function = FUNCTIONS.get(name)
    if function is None:
        raise Failure.configuration(f"this component has no function `{name}`")
    return _run(function, text)


def _run(function: Function, text: str) -> str:
    _numbers.forget_unused()
    output = function.body(function.reader(text)) if function.reader else function.body()
    try:
        return _json.dumps(output)
    except (TypeError, ValueError, RecursionError) as error:
        raise Failure(f"the output is not JSON: {error}", permanent=True) from None


class _Sample(TypedDict):
    text: str
    number: int


def rehearse() -> None:
    """Python rewrites code as it warms up. Done at build time, that is in the snapshot."""

    def copy(sample: _Sample) -> _Sample:
        return sample

    function = Function("copy", copy, None, None, persist_on_close=False)
    for _ in range(_REHEARSALS):
        _run(function, '{"text":"a","number":1,"list":[1.5,null]}')
