"""A function that workflows can call."""

import functools
import inspect
import typing
from collections.abc import Callable
from typing import Any

import msgspec

from ._inputs import reader_of

Invocation = Callable[[msgspec.Raw], Any]
"""Checks the input, and calls the function with it."""


class Activity:
    def __init__(self, name: str, function: Callable[..., object], limits: dict[str, object]) -> None:
        self.name = name
        self.function = function
        self.limits = limits
        self.is_async = inspect.iscoroutinefunction(function)
        self._parameter = self._input_parameter()

    def _input_parameter(self) -> inspect.Parameter | None:
        signature = inspect.signature(self.function)
        first = next(iter(signature.parameters.values()), None)
        try:
            signature.bind(*([] if first is None else [None]))
        except TypeError:
            advice = "make its parameters the fields of one dataclass"
            raise TypeError(f"activity `{self.name}` must take one positional argument, or none; {advice}") from None
        return first

    def invocation(self) -> Invocation:
        """Made when work begins, so that an annotation may name a class further down its module."""
        function = self.function
        if self._parameter is None:
            return lambda _input: function()
        try:
            read = reader_of(self._resolved(self._parameter.annotation))
        except (TypeError, NameError) as error:
            raise TypeError(f"the input of activity `{self.name}` cannot be checked: {error}") from error
        return lambda text: function(read(text))

    def _resolved(self, annotation: Any) -> Any:
        """Only this annotation is evaluated, since the others may name what is imported for type checkers alone."""
        if annotation is inspect.Parameter.empty:
            return Any
        function = self.function
        while isinstance(function, functools.partial):
            function = function.func
        function = inspect.unwrap(function)
        names = getattr(function, "__globals__", None) or getattr(inspect.getmodule(function), "__dict__", {})
        holder = type("Holder", (), {"__annotations__": {"input": annotation}})
        return typing.get_type_hints(holder, names, {}, include_extras=True)["input"]
