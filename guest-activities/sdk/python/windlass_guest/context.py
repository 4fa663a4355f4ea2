"""Which call this is."""

from dataclasses import dataclass

from . import _host


@dataclass(frozen=True)
class Call:
    """`attempt` counts from 1 under the nearest Retry. `idempotency_key` is the same on every repeat."""

    tenant: str
    workflow: str
    instance: str
    task: str
    attempt: int
    idempotency_key: str


def current() -> Call:
    """This call."""
    return Call(**_host.get().call())
