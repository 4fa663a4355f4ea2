"""The ways to start and stop a worker or an embedded host."""

import asyncio
import atexit
import os
import queue
import signal
import threading
from abc import ABC, abstractmethod

from ._errors import Error

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class Lifetime(ABC):
    """Something that runs once, on threads of the process that started it."""

    def __init__(self) -> None:
        self._owner: int | None = None
        self._is_stopped = False
        self._stopping = threading.RLock()
        self._ends: queue.SimpleQueue[Error | None] = queue.SimpleQueue()
        """A signal handler may put into this kind of queue, where setting an Event could deadlock."""

    @abstractmethod
    def _open(self, loop: asyncio.AbstractEventLoop | None) -> None:
        """Leaves nothing behind if it fails."""

    @abstractmethod
    def _close(self) -> None: ...

    def _start(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        with self._stopping:
            if self._owner is not None:
                raise Error(f"a {type(self).__name__} starts only once; make a new one")
            self._open(loop)
            self._owner = os.getpid()
        atexit.register(self.stop)

    async def _start_on_this_loop(self) -> None:
        starting = asyncio.ensure_future(asyncio.to_thread(self._start, asyncio.get_running_loop()))
        try:
            await asyncio.shield(starting)
        except asyncio.CancelledError:
            await asyncio.gather(starting, return_exceptions=True)
            await asyncio.to_thread(self.stop)
            raise

    def stop(self) -> None:
        """Takes no more calls, lets those under way finish for the grace, and gives the rest back.

        It does nothing in a forked process, which has none of the threads.
        """
        if self._owner != os.getpid():
            return
        with self._stopping:
            if not self._is_stopped:
                self._is_stopped = True
                atexit.unregister(self.stop)
                self._close()
        self._ends.put(None)

    def run(self) -> None:
        """Starts, and stops on SIGTERM, SIGINT or `stop`. A second signal has its usual effect."""
        is_main = threading.current_thread() is threading.main_thread()
        signals = _STOP_SIGNALS if is_main else ()
        usual = {number: signal.signal(number, lambda *_: self._ends.put(None)) for number in signals}
        try:
            self._start()
            refusal = self._ends.get()
        finally:
            for number, handler in usual.items():
                signal.signal(number, handler or signal.SIG_DFL)
            self.stop()
        if refusal:
            raise refusal

    def __exit__(self, *_exception: object) -> None:
        self.stop()

    async def __aexit__(self, *_exception: object) -> None:
        await asyncio.to_thread(self.stop)
