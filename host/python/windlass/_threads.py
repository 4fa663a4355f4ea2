"""The threads that run blocking activities."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

Job = TypeVar("Job")

_IDLE_SECONDS = 60.0

logger = logging.getLogger("windlass.worker")


class Threads(Generic[Job]):
    """A pool in which no job waits for another, and which wakes as few threads as that allows.

    Whoever takes a job calls one more thread for the rest. That one gets the interpreter only when the first blocks, so
    one thread does a whole batch of quick jobs. `ThreadPoolExecutor` wakes one for each, and holds up an exit.
    """

    def __init__(self, run: Callable[[Job], None]) -> None:
        self._run = run
        self._jobs: deque[Job] = deque()
        self._lock = threading.Lock()
        self._sleepers: list[threading.Lock] = []
        self._one_is_coming = False
        self._is_closed = False

    def submit(self, jobs: Iterable[Job]) -> None:
        self._jobs.extend(jobs)
        self._call_one_more()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            while self._sleepers:
                self._sleepers.pop().release()

    def _call_one_more(self) -> None:
        with self._lock:
            if self._one_is_coming or not self._jobs:
                return
            self._one_is_coming = True
            if self._sleepers:
                self._sleepers.pop().release()
                return
        try:
            threading.Thread(target=self._serve, name="windlass-activity", daemon=True).start()
        except RuntimeError as error:
            self._one_is_coming = False
            logger.warning("calls wait for a thread: %s", error)

    def _serve(self) -> None:
        bell = threading.Lock()
        bell.acquire()
        while True:
            self._one_is_coming = False
            self._drain()
            if not self._sleep(bell):
                return

    def _drain(self) -> None:
        while True:
            try:
                job = self._jobs.popleft()
            except IndexError:
                return
            if self._jobs and not self._one_is_coming:
                self._call_one_more()
            self._run(job)

    def _sleep(self, bell: threading.Lock) -> bool:
        """Returns whether the thread is wanted again."""
        with self._lock:
            if self._jobs:
                return True
            if self._is_closed:
                return False
            self._sleepers.append(bell)
        if bell.acquire(timeout=_IDLE_SECONDS):
            return True
        with self._lock:
            if bell in self._sleepers:
                self._sleepers.remove(bell)
                return False
        return bell.acquire()
