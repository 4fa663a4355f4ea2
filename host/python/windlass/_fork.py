"""What a forked process must let go of.

Its copy of a host's standard input would keep that host alive, and its copy of a worker's connection would hide the
worker's death. Two processes that read one connection would get each other's answers.
"""

import os
import threading
import weakref
from typing import Protocol


class Closable(Protocol):
    def close(self) -> None: ...


no_fork = threading.RLock()
"""Held between making something and `keep_from_children`."""

_private: weakref.WeakSet[Closable] = weakref.WeakSet()


def keep_from_children(resource: Closable) -> None:
    _private.add(resource)


def _let_go() -> None:
    no_fork.release()
    for resource in list(_private):
        resource.close()
    _private.clear()


os.register_at_fork(before=no_fork.acquire, after_in_parent=no_fork.release, after_in_child=_let_go)
