"""What clients, workers and embedded hosts raise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from . import _json
from ._views import State

HOSTS_OWN = "about:blank"
"""The type of every problem that is not about a request to a workflow."""


class Error(Exception):
    """The base of all that windlass raises."""


class Unreachable(Error, ConnectionError):
    """No host answered. A request that was sent may have been carried out."""


class ApiError(Error):
    """A host answered with an RFC 9457 `problem`."""

    def __init__(self, status: int, problem: dict[str, Any]) -> None:
        super().__init__(status, problem)
        self.status = status
        self.problem = problem
        self.type = str(problem.get("type", HOSTS_OWN))
        self.detail = str(problem.get("detail") or problem.get("title") or self.type)

    def __str__(self) -> str:
        return f"{self.detail} ({self.status})"


class Invalid(ApiError):
    """The request is malformed or too large, or the input does not fit the workflow's schema."""


class Unauthenticated(ApiError):
    """The token is missing or wrong."""


class Forbidden(ApiError):
    """The token does not open this."""


class NotFound(ApiError):
    """There is no such workflow, instance or query."""


class Conflict(ApiError):
    """The id is taken by another start, or the action does not apply to the instance."""


class Overloaded(ApiError):
    """A quota stayed used up, or the host stayed unavailable, for all of the client's patience."""


class RequestRefused(ApiError):
    """The workflow answered a request with a problem."""


class RequestNotTaken(ApiError):
    """Nothing took the request in time. It will never apply, and may be sent again."""


class RequestUnanswered(ApiError):
    """The instance took the request, and ended without answering."""


class ReplyPending(Error, TimeoutError):
    """The instance took the request, and has not answered yet. Ask with the same `event_id` to wait on."""

    event_id: str


class WaitTimeout(Error, TimeoutError):
    """The time is up, and the instance goes on."""

    state: State


class NoOutput(Error):
    """The instance has ended or is suspended, and did not complete."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.state = state
        self.problem = state.error

    def __str__(self) -> str:
        problem = self.problem or {}
        cause = problem.get("detail") or problem.get("title") or problem.get("type")
        place = f" at {self.state.task}" if self.state.task else ""
        summary = f"the instance `{self.state.id}` is {self.state.status}{place}"
        return f"{summary}: {cause}" if cause else summary


class InstanceFaulted(NoOutput):
    """An error ended the instance."""


class InstanceCancelled(NoOutput):
    """The instance was cancelled or terminated."""


class InstanceSuspended(NoOutput):
    """The instance waits to be resumed."""


@dataclass(frozen=True)
class Diagnostic:
    """One reason for a refusal."""

    message: str
    file: str | None = None
    line: int | None = None
    column: int | None = None
    help: str | None = None

    def __str__(self) -> str:
        lines = [self.message]
        if self.file:
            place = [str(part) for part in (self.file, self.line, self.column) if part is not None]
            lines.append(f"  --> {':'.join(place)}")
        if self.help:
            lines.append(f"help: {self.help}")
        return "\n".join(lines)


class HostRefused(Error):
    """The embedded host did not start. `diagnostics` has all the reasons."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


_BY_STATUS: dict[int, type[ApiError]] = {
    400: Invalid,
    401: Unauthenticated,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    413: Invalid,
    429: Overloaded,
    503: Overloaded,
}
_BY_TYPE: dict[str, type[ApiError]] = {
    "urn:windlass:request-not-taken": RequestNotTaken,
    "urn:windlass:request-unanswered": RequestUnanswered,
}
_read_problem = _json.decoder(dict[str, Any]).decode


def api_error(status: int, body: bytes, *, is_reply: bool = False) -> ApiError:
    """The error for an answer, which may also be a proxy's page. In a reply, any status can be the workflow's."""
    try:
        problem = _read_problem(body)
    except (msgspec.DecodeError, ValueError, RecursionError):
        problem = {"detail": body[:200].decode(errors="replace").strip() or "the answer gives no reason"}
    problem_type = str(problem.get("type", HOSTS_OWN))
    if is_reply and problem_type != HOSTS_OWN:
        return _BY_TYPE.get(problem_type, RequestRefused)(status, problem)
    return _BY_STATUS.get(status, ApiError)(status, problem)
