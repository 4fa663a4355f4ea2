"""What activities and workflows share: a name, and the types in a function's annotations."""

import inspect
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from . import _readers, _unions
from ._failure import Failure

Schema = Mapping[str, Any]


@dataclass
class Declared:
    """Annotations are read after the module has loaded, so that they may name classes further down."""

    name: str
    body: Callable[..., Any]
    input_schema: Schema | None

    @property
    def title(self) -> str:
        """Its name and place, for messages."""
        code = getattr(inspect.unwrap(self.body), "__code__", None)
        return f"`{self.name}` ({code.co_filename}:{code.co_firstlineno})" if code else f"`{self.name}`"

    def input_reader(self, reader_of: Callable[[Any], Callable[[Any], Any]]) -> Callable[[Any], Any] | None:
        """There is none if it takes no input."""
        parameter = next(iter(inspect.signature(self.body).parameters), None)
        if parameter is None:
            return None
        try:
            return reader_of(typing.get_type_hints(self.body).get(parameter, Any))
        except (TypeError, NameError) as error:
            raise TypeError(f"cannot read the input of {self.title}: {error}") from None

    @cached_property
    def output_reader(self) -> Callable[[Any], Any]:
        """Gives a workflow the type that the function is declared to return."""
        try:
            read = _readers.of_value(typing.get_type_hints(self.body).get("return", Any), is_input=False)
        except (TypeError, NameError) as error:
            raise TypeError(f"cannot read the output of {self.title}: {error}; or call it by its name") from None

        def read_output(output: Any) -> Any:
            try:
                return read(output)
            except _unions.Tie as tie:
                cause = tie.detail.removeprefix("input")
                raise TypeError(f"cannot tell what {self.title} has returned: output{cause}") from None
            except Failure as misfit:
                cause = misfit.detail.removeprefix("input")
                raise TypeError(f"`{self.name}` does not return what it is declared to: output{cause}") from None

        return read_output


# By id, since a callable need not be hashable. Each entry holds its key's object, so that no other takes the id.
_known: dict[int, tuple[Declared, object]] = {}


def remember(declared: Declared, *functions: object) -> None:
    for function in functions:
        _known[id(function)] = (declared, function)


def find(function: object) -> Declared | None:
    """What the function was declared as, also under further decorators."""
    while function is not None and id(function) not in _known:
        function = getattr(function, "__wrapped__", None)
    return None if function is None else _known[id(function)][0]
