"""Why a call did not complete."""

from datetime import timedelta
from functools import cached_property
from typing import Any

_STANDARD = "https://open-workflow-specification.org/spec/1.0.0/errors/"
COMMUNICATION = _STANDARD + "communication"
TIMEOUT = _STANDARD + "timeout"


class Failure(Exception):
    """Raise it to choose the RFC 9457 problem that the workflow sees.

    A Retry passes a `permanent` failure on, and waits at least `retry_after` (seconds) after any other.
    In a workflow, a step that has failed raises one.
    """

    _of_step: dict[str, Any] | None = None

    def __init__(
        self,
        detail: str,
        *,
        type: str = _STANDARD + "runtime",
        status: int = 500,
        permanent: bool = False,
        retry_after: float | timedelta | None = None,
    ) -> None:
        super().__init__(detail)
        if not (isinstance(status, int) and 100 <= status <= 999):
            raise ValueError(f"a failure's status must be from 100 to 999, not {status!r}")
        self.detail = str(detail)
        self.type = type
        self.status = status
        self.permanent = permanent
        self.retry_after = retry_after.total_seconds() if isinstance(retry_after, timedelta) else retry_after

    @cached_property
    def problem(self) -> dict[str, Any]:
        """The whole problem. A step's may have members such as `instance`, `response` and `outcome`."""
        return self._of_step or {"type": self.type, "status": self.status, "detail": self.detail}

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
    def communication(status: int, detail: str, retry_after: float | None = None) -> "Failure":
        """A failure of the standard communication type. It is permanent for a 4xx other than 408, 425 and 429."""
        permanent = 400 <= status < 500 and status not in (408, 425, 429)
        return Failure(detail, type=COMMUNICATION, status=status, permanent=permanent, retry_after=retry_after)


class Timeout(Failure, TimeoutError):
    """A step has run out of time. `except TimeoutError` catches it too."""
