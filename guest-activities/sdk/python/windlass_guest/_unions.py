"""Which option of a union a JSON value is: the one that comes nearest to having written it."""

import itertools
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from ._failure import Failure

_TAG_ADVICE = 'give each a field that tells them apart, such as `kind: Literal["paid"] = "paid"`'


@dataclass(order=True)
class Fit:
    """How far a value is from what a type writes. Less is better, and an earlier count outweighs the later."""

    unknown_keys: int = 0
    # Those that a plain `dict` takes.
    undeclared_keys: int = 0
    records_with_defaults: int = 0
    # Such as any `str`, and a date that is spelt otherwise than `isoformat` does.
    loose_values: int = 0
    classes: list[type] = field(default_factory=list, compare=False)

    def add(self, other: "Fit") -> None:
        self.unknown_keys += other.unknown_keys
        self.undeclared_keys += other.undeclared_keys
        self.records_with_defaults += other.records_with_defaults
        self.loose_values += other.loose_values
        self.classes += other.classes


Reader = Callable[[Any, str, Fit | None], Any]
"""Checks and converts a JSON value. The second argument is its path, for messages.

Given a `Fit`, it only checks and measures, and runs no constructor of the program's.
"""


class Tie(Failure):
    """A value fits two classes equally well."""


def misfit(path: str, cause: str) -> Failure:
    return Failure.validation(f"input field `{path.removeprefix('.')}`: {cause}" if path else f"input: {cause}")


def optional(read: Reader) -> Reader:
    return lambda value, path, fit: None if value is None else read(value, path, fit)


def best_of(options: Sequence[Reader]) -> Reader:
    def read(value: Any, path: str, outer: Fit | None) -> Any:
        fitting = _fitting(options, value, path)
        best, option = min(fitting, key=lambda pair: pair[0])
        if outer is not None:
            return outer.add(best)
        for fit, _ in fitting:
            if fit is not best and fit == best:
                _refuse_tie(best, fit, path)
        return option(value, path, None)

    return read


def _fitting(options: Sequence[Reader], value: Any, path: str) -> list[tuple[Fit, Reader]]:
    fitting = []
    causes = []
    for option in options:
        fit = Fit()
        try:
            option(value, path, fit)
            fitting.append((fit, option))
        except Failure as failure:
            causes.append(failure.detail)
    if not fitting:
        raise Failure.validation("; or ".join(causes))
    return fitting


def _refuse_tie(first: Fit, second: Fit, path: str) -> None:
    for one, other in zip(first.classes, second.classes, strict=False):
        if _differ(one, other):
            advice = "give their members different values" if issubclass(one, Enum) else _TAG_ADVICE
            failure = misfit(path, f"it fits `{one.__name__}` and `{other.__name__}` equally well; {advice}")
            raise Tie(failure.detail, type=failure.type, status=failure.status, permanent=True)


def refuse_twins(records: Sequence[tuple[type, dict[str, Any]]]) -> None:
    """Each record comes with the types of its fields."""
    for (one, fields), (other, other_fields) in itertools.combinations(records, 2):
        if _differ(one, other) and fields == other_fields:
            raise TypeError(f"`{one.__name__}` and `{other.__name__}` are the same in JSON; {_TAG_ADVICE}")


def _differ(one: type, other: type) -> bool:
    """Every TypedDict is a plain `dict` when the program runs."""
    return one is not other and not (typing.is_typeddict(one) and typing.is_typeddict(other))
