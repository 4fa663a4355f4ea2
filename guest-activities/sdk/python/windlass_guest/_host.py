"""What the SDK needs of a host: the real one in the sandbox, `testing.Host` elsewhere."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol

if TYPE_CHECKING:
    from .http import Request, Response

SavepointAction = Literal["open", "release", "rollback"]


class Download(Protocol):
    """A reply's body."""

    def read(self) -> bytes:
        """Waits for the next chunk, which is empty only at the end."""

    def close(self) -> None: ...


class Host(Protocol):
    def call(self) -> dict[str, Any]: ...
    def log(self, level: str, message: str) -> None: ...
    def setting(self, key: str) -> str | None: ...
    def secret(self, name: str) -> str: ...
    def call_function(self, name: str, input: str) -> str: ...
    def publish(self, value: str) -> None: ...
    def send(self, request: Request, upload: Iterator[bytes] | None) -> tuple[Response, Download]: ...
    def query(self, database: str, statement: str, values: Sequence[object]) -> tuple[list[str], list[Any]]: ...
    def execute(self, database: str, statement: str, values: Sequence[object]) -> int: ...
    def batch(self, database: str, statement: str, rows: Sequence[Sequence[object]]) -> int: ...
    def savepoint(self, database: str, action: SavepointAction) -> None: ...


current: Host | None = None
# Whether the code that runs now is a workflow's.
is_in_body = False


def get() -> Host:
    if current is None:
        raise RuntimeError(
            "there is no host here: top-level code runs when the component is built, so move this into an activity; "
            "in a test, use `with windlass_guest.testing.Host():`"
        )
    return current


def for_http() -> Host:
    if is_in_body:
        raise RuntimeError("a workflow cannot send HTTP requests itself; use `await flow.http(…)`, or an activity")
    return get()


def for_activity(deed: str) -> Host:
    if is_in_body:
        raise RuntimeError(f"a workflow cannot {deed} itself; use an activity, and run it with `await flow.call(…)`")
    return get()


def for_sql() -> Host:
    return for_activity("use SQL")
