"""An asyncio event loop that never waits. Its owner runs it until nothing is ready, and keeps its timers."""

import asyncio
import itertools
import math
from collections import deque
from collections.abc import Callable
from contextvars import Context
from typing import TYPE_CHECKING, Any, NoReturn

from . import _options

_NETWORK_METHODS = """
    add_reader add_writer connect_accepted_socket create_connection create_datagram_endpoint create_server
    create_unix_connection create_unix_server getaddrinfo getnameinfo sendfile sock_accept sock_connect sock_recv
    sock_recv_into sock_recvfrom sock_recvfrom_into sock_sendall sock_sendfile sock_sendto start_tls
"""
_PROCESS_METHODS = """
    add_signal_handler connect_read_pipe connect_write_pipe run_in_executor set_default_executor subprocess_exec
    subprocess_shell
"""


class Future(asyncio.Future[Any]):
    """asyncio keeps futures in sets. An address as the hash would give those another order in each build."""

    __slots__ = ("number",)
    number: int

    def __hash__(self) -> int:
        return self.number


class Timer(asyncio.TimerHandle):
    __slots__ = ("delay", "step")
    delay: float
    step: int | None


# Type checkers take each method of the abstract loop for one that has to be written.
if TYPE_CHECKING:
    _AnyLoop = asyncio.BaseEventLoop
else:
    _AnyLoop = asyncio.AbstractEventLoop


class _Incapable(_AnyLoop):
    """What a workflow's loop cannot do."""


def _refusal(message: str) -> Callable[..., NoReturn]:
    def refuse(*_arguments: object, **_keywords: object) -> NoReturn:
        raise RuntimeError(message)

    return refuse


for _name in _NETWORK_METHODS.split():
    setattr(_Incapable, _name, _refusal("a workflow has no sockets; use `await flow.http(…)`, or an activity"))
for _name in _PROCESS_METHODS.split():
    setattr(_Incapable, _name, _refusal("a workflow has no threads or processes; call the function, or an activity"))


class Loop(_Incapable):
    most_yields: float = math.inf

    def __init__(self) -> None:
        self.ready: deque[asyncio.Handle] = deque()
        self.numbers = itertools.count()

    def drain(self) -> None:
        """Runs until nothing is ready, or until tasks have done nothing but yield `most_yields` times in a row."""
        ready = self.ready
        yields = 0
        while ready and yields < self.most_yields:
            handle = ready.popleft()
            others = len(ready)
            if not handle._cancelled:
                handle._run()
            # A traceback leads back to the handle, which would keep a failed task alive until garbage is collected.
            handle._callback = handle._args = None  # type: ignore[attr-defined,assignment]
            # A task that yields queues its next turn, which unlike a wake-up has no argument.
            has_yielded = len(ready) > others and not ready[-1]._args
            yields = yields + 1 if has_yielded else 0

    def keep(self, timer: Timer) -> None:
        """Sees to it that the timer is run after its delay."""
        raise NotImplementedError

    def call_soon(  # type: ignore[override]
        self, callback: Callable[..., object], *arguments: Any, context: Context | None = None
    ) -> asyncio.Handle:
        handle = asyncio.Handle(callback, arguments, self, context)
        self.ready.append(handle)
        return handle

    call_soon_threadsafe = call_soon  # type: ignore[assignment]

    def call_later(  # type: ignore[override]
        self, delay: float, callback: Callable[..., object], *arguments: Any, context: Context | None = None
    ) -> Timer:
        timer = Timer(self.time() + delay, callback, arguments, self, context)
        timer.delay = _options.seconds(delay)
        timer.step = None
        self.keep(timer)
        return timer

    def call_at(  # type: ignore[override]
        self, when: float, callback: Callable[..., object], *arguments: Any, context: Context | None = None
    ) -> Timer:
        # Rounding takes away what adding the time and subtracting it again has left.
        return self.call_later(round(when - self.time(), 3), callback, *arguments, context=context)

    def _timer_handle_cancelled(self, timer: Timer) -> None:
        pass

    def create_future(self) -> Future:
        future = Future(loop=self)
        future.number = next(self.numbers)
        return future

    def get_debug(self) -> bool:
        return False

    def is_running(self) -> bool:
        return True

    def is_closed(self) -> bool:
        return False
