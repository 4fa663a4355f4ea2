"""What a worker has to tell its host. Any thread notes things here, and one takes them in batches."""

import threading
import time
from collections import deque
from typing import Any, NamedTuple

from . import _json
from ._failure import unusable_output

_REPORT_BYTES = 1 << 20
"""A report takes entries until it has this much, so with the largest output it is still within the host's limit."""
_PROGRESS_SECONDS = 1.0
_MOST_WAITING_ENTRIES = 20_000
"""Past this, log lines are dropped, so that an outage does not fill the memory."""


class Entry(NamedTuple):
    call: int
    text: bytes
    is_end: bool


def failed(problem: dict[str, Any]) -> bytes:
    """An ending for `Reports.note_end`, as are `completed` and `RETURNED`."""
    return b'"error":' + _json.dumps(problem)


def completed(output: object) -> bytes:
    try:
        text = _json.dumps(output)
    except Exception as error:
        return failed(unusable_output(f"is not JSON: {error}"))
    if len(text) > _json.VALUE_BYTES:
        return failed(unusable_output(f"is {len(text)} bytes; the limit is {_json.VALUE_BYTES}"))
    return b'"output":' + text


RETURNED = b'"returned":true'


def entry(call: int, members: bytes, *, is_end: bool) -> Entry:
    return Entry(call, b'{"call":%d,%b}' % (call, members), is_end)


class Reports:
    def __init__(self) -> None:
        self._entries: deque[Entry] = deque()
        self._progress: dict[int, bytes] = {}
        self._progress_lock = threading.Lock()
        self._progress_due = 0.0
        self._bell = threading.Event()

    def note_end(self, call: int, ending: bytes) -> None:
        # The lock puts progress before the end, also while `_queue_progress` has it in hand.
        with self._progress_lock:
            progress = self._progress.pop(call, None)
        if progress is not None and not ending.startswith(b'"output"'):
            ending += b',"progress":' + progress
        self._entries.append(entry(call, ending, is_end=True))
        self.wake()

    def note_progress(self, call: int, progress: bytes) -> None:
        with self._progress_lock:
            is_first = not self._progress
            self._progress[call] = progress
        if is_first:
            self.wake()

    def note_line(self, call: int, level: str, message: str) -> None:
        if len(self._entries) < _MOST_WAITING_ENTRIES:
            lines = _json.dumps([{"level": level, "message": message}])
            self._entries.append(entry(call, b'"log":' + lines, is_end=False))
            self.wake()

    def wake(self) -> None:
        if not self._bell.is_set():
            self._bell.set()

    def take(self, longest_wait: float) -> list[Entry]:
        """The next report's entries. It has none if the wait ends, or is ended by `wake`, with nothing to tell."""
        if not self._entries:
            progress_wait = self._progress_due - time.monotonic() if self._progress else longest_wait
            self._bell.wait(min(longest_wait, progress_wait))
        self._bell.clear()
        self._queue_progress()
        entries = []
        size = 0
        while self._entries and size < _REPORT_BYTES:
            entries.append(self._entries.popleft())
            size += len(entries[-1].text)
        return entries

    def _queue_progress(self) -> None:
        """Each progress costs the host a save, so only the newest goes, and only once a second."""
        if not self._progress or time.monotonic() < self._progress_due:
            return
        with self._progress_lock:
            for call, progress in self._progress.items():
                self._entries.append(entry(call, b'"progress":' + progress, is_end=False))
            self._progress.clear()
        self._progress_due = time.monotonic() + _PROGRESS_SECONDS
