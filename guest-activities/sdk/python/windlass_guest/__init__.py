"""Write activities for windlass as plain typed functions.

    @activity
    def greet(person: Person) -> dict[str, str]:
        return {"greeting": f"Hello, {person.name}!"}

Outside the sandbox, `windlass_guest.testing` plays the host.
"""

from . import config, context, http, log, sql
from ._activities import activity
from ._failure import Failure

__all__ = ["Failure", "activity", "config", "context", "http", "log", "sql"]
