"""What the component would like to be granted, for a consent screen. Call these at the top level."""

import sys
from dataclasses import dataclass

__all__ = ["database", "host_function", "origin", "secret", "setting"]


@dataclass(frozen=True)
class Want:
    kind: str
    name: str
    reason: str | None


# Each with the name of the module that declared it.
DECLARED: dict[Want, str] = {}


def origin(origin: str, reason: str | None = None) -> None:
    """HTTP requests to an origin, such as `https://api.example.com`."""
    _declare("origin", origin, reason)


def secret(name: str, reason: str | None = None) -> None:
    """A secret."""
    _declare("secret", name, reason)


def database(name: str, reason: str | None = None) -> None:
    """A database."""
    _declare("database", name, reason)


def setting(key: str, reason: str | None = None) -> None:
    """A key of the component's `config`."""
    _declare("setting", key, reason)


def host_function(name: str, reason: str | None = None) -> None:
    """A function of the application."""
    _declare("host_function", name, reason)


def _declare(kind: str, name: str, reason: str | None) -> None:
    if not isinstance(name, str) or not isinstance(reason, str | None):
        raise TypeError("a want takes a name, and may take a reason, both as text")
    DECLARED[Want(kind, name, reason)] = sys._getframe(2).f_globals.get("__name__", "")
