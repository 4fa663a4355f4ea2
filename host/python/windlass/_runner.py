"""Runs calls: blocking ones on threads, and async ones on an event loop."""

import asyncio
import contextlib
import contextvars
import threading
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from types import CoroutineType

from ._activity import Activity
from ._call import CURRENT, Call, Cancelled, Order
from ._failure import Failure, problem_of
from ._reports import RETURNED, Reports, completed, failed
from ._threads import Threads

_STOPPED = failed({"detail": "the call was stopped before it had finished", "outcome": "unknown"})
_LOOK_SECONDS = 0.02
_CLEAN_UP_SECONDS = 1.0
"""What a call that is being given back gets for its `finally` blocks and its last progress."""

_AsyncJob = tuple[Call, Callable[[], Awaitable[object]]]


class Runner:
    def __init__(self, activities: Iterable[Activity], reports: Reports) -> None:
        self.loop: asyncio.AbstractEventLoop | None = None
        """The application's loop. Without one, the runner makes its own when it needs it."""
        self._activities = {activity.name: (activity.invocation(), activity.is_async) for activity in activities}
        self._reports = reports
        self._running: dict[int, Call] = {}
        self._tasks: dict[Call, asyncio.Task[None]] = {}
        self._threads = Threads(self._run_on_thread)
        self._loop_lock = threading.Lock()
        self._closed = asyncio.Event()
        self._is_giving_back = False

    def names(self) -> list[str]:
        return list(self._activities)

    def begin(self, orders: list[Order]) -> None:
        blocking = []
        awaited: list[_AsyncJob] = []
        for order in orders:
            call = self._running[order.call] = Call(order, self._reports)
            if order.activity not in self._activities:
                self._fail(call, Failure.configuration(f"this worker has no activity `{order.activity}`"))
                continue
            invoke, is_async = self._activities[order.activity]
            if is_async:
                awaited.append((call, partial(invoke, order.input)))
            else:
                blocking.append(call)
        if awaited:
            self._hand_to_loop(awaited)
        if blocking:
            self._threads.submit(blocking)

    def cancel(self, number: int) -> None:
        call = self._running.get(number)
        if call is None or call.cancelled:
            return
        call._cancel()
        if self.loop:
            with contextlib.suppress(RuntimeError):  # The loop is closed, and its tasks are over.
                self.loop.call_soon_threadsafe(self._cancel_task, call)

    def wind_down(self, grace: float) -> None:
        """Lets calls finish for `grace`, and then gives the rest back."""
        self._wait_for_calls(grace)
        self._is_giving_back = True
        for number in list(self._running):
            self.cancel(number)
        self._wait_for_calls(_CLEAN_UP_SECONDS)
        for call in list(self._running.values()):
            self._end(call, RETURNED)

    def close(self) -> None:
        for number in list(self._running):
            self.cancel(number)
        self._threads.close()
        if self.loop:
            with contextlib.suppress(RuntimeError):
                self.loop.call_soon_threadsafe(self._closed.set)

    def _wait_for_calls(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._running and time.monotonic() < deadline:
            time.sleep(_LOOK_SECONDS)

    def _run_on_thread(self, call: Call) -> None:
        # A context of its own, so that no call sees the variables of the one before.
        contextvars.Context().run(self._run_blocking, call)

    def _run_blocking(self, call: Call) -> None:
        CURRENT.set(call)
        order = call._order
        try:
            call.heartbeat()
            output = self._activities[order.activity][0](order.input)
        except BaseException as error:
            self._fail(call, error)
            return
        if type(output) is CoroutineType:  # An async function behind a plain decorator.
            self._hand_to_loop([(call, lambda: output)])
        else:
            self._end(call, completed(output))

    def _hand_to_loop(self, jobs: list[_AsyncJob]) -> None:
        with self._loop_lock:
            if self.loop is None:
                self.loop = asyncio.new_event_loop()
                threading.Thread(target=self._run_own_loop, args=[self.loop], name="windlass-loop", daemon=True).start()
        try:
            self.loop.call_soon_threadsafe(self._create_tasks, jobs, context=contextvars.Context())
        except RuntimeError as closed:
            for call, _ in jobs:
                self._fail(call, closed)

    def _run_own_loop(self, loop: asyncio.AbstractEventLoop) -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(self._closed.wait())

    def _create_tasks(self, jobs: list[_AsyncJob]) -> None:
        for call, begin in jobs:
            task = self._tasks[call] = asyncio.create_task(self._run_async(call, begin))
            task.add_done_callback(partial(self._forget_task, call))

    async def _run_async(self, call: Call, begin: Callable[[], Awaitable[object]]) -> None:
        CURRENT.set(call)
        try:
            call.heartbeat()
            output = await begin()
        except BaseException as error:
            self._fail(call, error)
        else:
            self._end(call, completed(output))

    def _cancel_task(self, call: Call) -> None:
        if task := self._tasks.get(call):
            task.cancel()

    def _forget_task(self, call: Call, task: asyncio.Task[None]) -> None:
        del self._tasks[call]
        if task.cancelled():  # Before its first step, so nothing has caught that.
            self._fail(call, Cancelled())

    def _fail(self, call: Call, error: BaseException) -> None:
        is_stop = isinstance(error, Cancelled | asyncio.CancelledError)
        # What breaks while a call is being stopped is no fault of the call's, unless it says so.
        if self._is_giving_back and not isinstance(error, Failure):
            self._end(call, RETURNED)
        elif is_stop:
            self._end(call, _STOPPED)
        else:
            self._end(call, failed(problem_of(error)))

    def _end(self, call: Call, ending: bytes) -> None:
        number = call._order.call
        if self._running.pop(number, None):
            self._reports.note_end(number, ending)
