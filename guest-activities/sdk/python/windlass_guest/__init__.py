"""Write activities and workflows for windlass as plain typed functions.

    @activity
    def greet(person: Person) -> dict[str, str]:
        return {"greeting": f"Hello, {person.name}!"}

    @workflow
    async def welcome(person: Person) -> dict[str, str]:
        await flow.sleep(3600)
        return await flow.call(greet, person, retry=Retry(count=3))

Outside the sandbox, `windlass_guest.testing` plays the host.
"""

from typing import TYPE_CHECKING

from . import config, context, host, http, log, sql, wants
from ._activities import activity
from ._failure import Failure, Timeout
from ._options import Retry, Secret
from ._progress import progress
from ._workflows import workflow

if TYPE_CHECKING:
    from ._flow import Event, HttpResult, Link, flow
else:

    def __getattr__(name: str) -> object:
        """These bring asyncio with them, which a component of activities does without."""
        if name not in ("Event", "HttpResult", "Link", "flow"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import _flow

        return getattr(_flow, name)


__all__ = [
    "Event",
    "Failure",
    "HttpResult",
    "Link",
    "Retry",
    "Secret",
    "Timeout",
    "activity",
    "config",
    "context",
    "flow",
    "host",
    "http",
    "log",
    "progress",
    "sql",
    "wants",
    "workflow",
]
