"""Why a call did not complete."""

import math
import traceback
from typing import Any

from ._json import clipped
from ._units import Duration, seconds

_STANDARD = "https://open-workflow-specification.org/spec/1.0.0/errors/"
_TEXT_CHARACTERS = 16_000


class Failure(Exception):
    """Raise it to choose the RFC 9457 problem that the workflow sees.

    A Retry passes a `permanent` failure on, and waits at least `retry_after` (seconds) after any other.
    """

    def __init__(
        self,
        detail: str,
        *,
        type: str = _STANDARD + "runtime",
        status: int = 500,
        permanent: bool = False,
        retry_after: Duration | None = None,
    ) -> None:
        super().__init__(detail)
        if not (isinstance(status, int) and 100 <= status <= 999):
            raise ValueError(f"a failure's status must be from 100 to 999, not {status!r}")
        self.detail = str(detail)
        self.type = str(type)
        self.status = status
        self.permanent = bool(permanent)
        self.retry_after = None if retry_after is None else float(seconds(retry_after))
        if self.retry_after is not None and not math.isfinite(self.retry_after):
            raise ValueError(f"a failure's retry_after must be a length of time, not {retry_after!r}")

    @staticmethod
    def validation(detail: str) -> "Failure":
        """A permanent failure of the standard validation type, status 400."""
        return Failure(detail, type=_STANDARD + "validation", status=400, permanent=True)

    @staticmethod
    def configuration(detail: str) -> "Failure":
        """A permanent failure of the standard configuration type, status 400."""
        return Failure(detail, type=_STANDARD + "configuration", status=400, permanent=True)

    @staticmethod
    def authorization(detail: str) -> "Failure":
        """A permanent failure of the standard authorization type, status 403."""
        return Failure(detail, type=_STANDARD + "authorization", status=403, permanent=True)

    @staticmethod
    def communication(status: int, detail: str, retry_after: Duration | None = None) -> "Failure":
        """A failure of the standard communication type. It is permanent for a 4xx other than 408, 425 and 429."""
        permanent = 400 <= status < 500 and status not in (408, 425, 429)
        kind = _STANDARD + "communication"
        return Failure(detail, type=kind, status=status, permanent=permanent, retry_after=retry_after)


def problem_of(error: BaseException) -> dict[str, Any]:
    """The `error` of a report."""
    # A subclass that did not call `__init__` has nothing to state.
    if not (isinstance(error, Failure) and hasattr(error, "retry_after")):
        return {
            "detail": clipped("".join(traceback.format_exception_only(error)).strip(), _TEXT_CHARACTERS),
            "traceback": clipped("".join(traceback.format_exception(error)), _TEXT_CHARACTERS),
        }
    problem = {
        "detail": clipped(error.detail, _TEXT_CHARACTERS),
        "type": clipped(error.type, _TEXT_CHARACTERS),
        "status": error.status,
        "permanent": error.permanent,
    }
    if error.retry_after is not None:
        problem["retryAfterMs"] = max(0, math.ceil(error.retry_after * 1000))
    return problem


def unusable_output(cause: str) -> dict[str, Any]:
    """The call has run, so it may have had its effect. To run it again would only give the same."""
    return {"detail": clipped(f"the output {cause}", _TEXT_CHARACTERS), "permanent": True, "outcome": "unknown"}
