"""What activities and workflows share: a name, and the types in a function's annotations."""

import inspect
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from . import _json
from ._failure import Failure

Schema = Mapping[str, Any]


@dataclass
class Declared:
    """Annotations are read after the module has loaded, so that they may name classes further down."""

    name: str
    body: Callable[..., Any]
    input_schema: Schema | None

    @cached_property
    def takes_input(self) -> bool:
        return bool(inspect.signature(self.body).parameters)

    @property
    def input_hint(self) -> Any:
        parameter = next(iter(inspect.signature(self.body).parameters))
        return typing.get_type_hints(self.body).get(parameter, Any)

    @cached_property
    def output_reader(self) -> Callable[[Any], Any]:
        """Gives a workflow the type that the function is declared to return."""
        try:
            read = _json.reader(typing.get_type_hints(self.body).get("return", Any), {})
        except (TypeError, NameError) as error:
            raise TypeError(f"cannot read the output of `{self.name}`: {error}; or call it by its name") from None

        def read_output(output: Any) -> Any:
            try:
                return read(output, "")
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
