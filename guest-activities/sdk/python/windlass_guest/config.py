"""Settings and secrets granted to this component."""

from . import _host
from ._failure import Failure


def get(key: str) -> str | None:
    """A setting, if it was given."""
    return _host.get().setting(key)


def require(key: str) -> str:
    """A setting that must be there."""
    value = get(key)
    if value is None:
        raise Failure.configuration(f"this component's `config` has no key `{key}`")
    return value


def secret(name: str) -> str:
    """The value of a granted secret that is marked `reveal`. Any other raises an authorization failure."""
    return _host.get().secret(name)
