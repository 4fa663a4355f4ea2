"""Fresh seeds for the random generators that top-level code made, which the snapshot would give to every call."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

# By id, since a subclass need not be hashable.
_unseeded: WeakValueDictionary[int, random.Random] = WeakValueDictionary()


@contextmanager
def watching() -> Iterator[None]:
    """Notes each generator that the system seeds in the `with` block. One with a chosen state must keep it."""
    seed = random.Random.seed
    setstate = random.Random.setstate

    def watched_seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        seed(self, a, version)
        if a is None:
            _unseeded[id(self)] = self
        else:
            _unseeded.pop(id(self), None)

    def watched_setstate(self: random.Random, state: tuple[Any, ...]) -> None:
        setstate(self, state)
        _unseeded.pop(id(self), None)

    random.Random.seed = watched_seed  # type: ignore[method-assign]
    random.Random.setstate = watched_setstate  # type: ignore[method-assign]
    try:
        yield
    finally:
        random.Random.seed = seed  # type: ignore[method-assign]
        random.Random.setstate = setstate  # type: ignore[method-assign]


def reseed() -> None:
    """Seeds the noted generators, once in each sandbox."""
    while _unseeded:
        _, generator = _unseeded.popitem()
        generator.seed()
