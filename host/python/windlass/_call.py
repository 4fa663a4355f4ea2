"""What an activity knows of its call, and can tell the host."""

import logging
import threading
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from . import _json
from ._errors import Error
from ._units import Duration, seconds

if TYPE_CHECKING:
    from ._reports import Reports

Level = Literal["debug", "info", "warn", "error"]

_LEVELS: dict[Level, int] = {"error": logging.ERROR, "warn": logging.WARNING, "info": logging.INFO, "debug": 0}
_PROGRESS_BYTES = 1 << 20
_LINE_CHARACTERS = 8_000
_NULL = msgspec.Raw(b"null")


class Order(msgspec.Struct, gc=False):
    """A call as the host sends it."""

    call: int
    activity: str
    input: msgspec.Raw
    key: str
    attempt: int
    tenant: str
    instance: str
    workflow: str
    task: str
    progress: msgspec.Raw = _NULL
    traceparent: str | None = None


class Cancelled(BaseException):
    """The call is no longer wanted. Like `asyncio.CancelledError`, it passes through `except Exception`."""


class Call:
    """One try of an activity. Its methods work from any thread."""

    __slots__ = ("_alarm", "_is_cancelled", "_order", "_reports")

    def __init__(self, order: Order, reports: "Reports") -> None:
        self._order = order
        self._reports = reports
        self._is_cancelled = False
        self._alarm: threading.Event | None = None

    @property
    def idempotency_key(self) -> str:
        """The same on every repeat."""
        return self._order.key

    @property
    def attempt(self) -> int:
        """Counts from 1 under the nearest Retry."""
        return self._order.attempt

    @property
    def activity(self) -> str:
        return self._order.activity

    @property
    def tenant(self) -> str:
        return self._order.tenant

    @property
    def instance(self) -> str:
        return self._order.instance

    @property
    def workflow(self) -> str:
        return self._order.workflow

    @property
    def task(self) -> str:
        return self._order.task

    @property
    def traceparent(self) -> str | None:
        return self._order.traceparent

    @property
    def progress(self) -> Any:
        """What an earlier try last gave to `heartbeat`, or None."""
        return _json.loads(self._order.progress)

    @property
    def cancelled(self) -> bool:
        """Whether the call should stop: it was cancelled, timed out or given to another, or the worker is leaving."""
        return self._is_cancelled

    def heartbeat(self, progress: object = None) -> None:
        """Notes where a repeat can go on from, and raises `Cancelled` if the call should stop.

        It does not block. The host gets the newest progress about once a second.
        """
        if progress is not None:
            text = _json.dumps(progress)
            if len(text) > _PROGRESS_BYTES:
                raise ValueError(f"the progress is {len(text)} bytes; the limit is {_PROGRESS_BYTES}")
            self._reports.note_progress(self._order.call, text)
        if self._is_cancelled:
            raise Cancelled

    def sleep(self, duration: Duration) -> None:
        """Like `time.sleep`, but raises `Cancelled` as soon as the call should stop."""
        alarm = self._alarm = self._alarm or threading.Event()
        if not self._is_cancelled:
            alarm.wait(seconds(duration))
        self.heartbeat()

    def log(self, message: object, level: Level = "info") -> None:
        """Writes a line to the instance's history."""
        if level not in _LEVELS:
            raise ValueError(f"a level is one of {', '.join(_LEVELS)}, not {level!r}")
        self._reports.note_line(self._order.call, level, _json.clipped(str(message), _LINE_CHARACTERS))

    def _cancel(self) -> None:
        self._is_cancelled = True
        if self._alarm:
            self._alarm.set()


CURRENT: ContextVar[Call] = ContextVar("windlass.call")


def current_call() -> Call:
    """The call that this thread or task is running."""
    try:
        return CURRENT.get()
    except LookupError:
        raise Error("`current_call` works only inside an activity that a workflow has called") from None


class HistoryHandler(logging.Handler):
    """Copies what is logged during a call to its instance's history."""

    def emit(self, record: logging.LogRecord) -> None:
        if call := CURRENT.get(None):
            level = next(name for name, least in _LEVELS.items() if record.levelno >= least)
            try:
                call.log(self.format(record), level)
            except Exception:
                self.handleError(record)
