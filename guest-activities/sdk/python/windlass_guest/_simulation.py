"""The host's side of a workflow, for tests. Each step is a task on an event loop with a virtual clock."""

import asyncio
import atexit
import heapq
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, cast

from . import _json, _problems
from ._body import Body
from ._failure import TIMEOUT, Failure, Timeout
from ._loop import Loop, Timer
from ._stretch import MAIN, Restart

Command = dict[str, Any]
Armed = list[tuple[int, Any]]
"""Handlers, each with its input."""


class Crash(Exception):
    """The workflow's code has a bug, for which the host would suspend the instance."""


# A test may end while its workflow waits. To collect that would run its `finally` blocks in the midst of another.
_kept_bodies: list[Body] = []
_kept_tasks: set[asyncio.Task[Any]] = set()


def kept(body: Body) -> Body:
    _kept_bodies.append(body)
    return body


@atexit.register
def _close_what_waits() -> None:
    stretches = [stretch for body in _kept_bodies for stretch in body.stretches.values()]
    for task in [*_kept_tasks, *(branch for stretch in stretches for branch in stretch.branches)]:
        # With no loop, whatever it does to clean up fails.
        with suppress(BaseException):
            cast(Coroutine[Any, Any, Any], task.get_coro()).close()


class VirtualLoop(Loop):
    def __init__(self) -> None:
        super().__init__()
        self.now = 0.0
        self.timers: list[tuple[float, int, Timer]] = []

    def time(self) -> float:
        return self.now

    def keep(self, timer: Timer) -> None:
        heapq.heappush(self.timers, (self.now + timer.delay, next(self.numbers), timer))

    def skip_to_next_timer(self, latest: float) -> bool:
        while self.timers and self.timers[0][0] <= latest:
            when, _, timer = heapq.heappop(self.timers)
            if not timer.cancelled():
                self.now = max(self.now, when)
                self.ready.append(timer)
                return True
        return False

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        task = asyncio.Task(coro, loop=self, **options)
        _kept_tasks.add(task)
        task.add_done_callback(_kept_tasks.discard)
        return task

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        """A test may end while tasks still wait."""


@dataclass
class _Stretch:
    end: asyncio.Future[Command]
    armed: Armed
    steps: list[asyncio.Task[None]] = field(default_factory=list)


class Instance:
    """`perform` does one attempt of any step that runs none of the instance's code. `abort` ends the test."""

    def __init__(
        self,
        loop: VirtualLoop,
        start: Command,
        perform: Callable[[Command, int], Awaitable[Any]],
        abort: Callable[[BaseException], None],
    ) -> None:
        self.loop = loop
        self.start = start
        self.perform = perform
        self.abort = abort
        self.body = kept(Body())
        self.news: list[Command] = []
        # The events that the body has left for the next.
        self.unread: list[Command] = []
        self.steps: dict[int, asyncio.Task[None]] = {}
        self.stretches: dict[int, _Stretch] = {}
        self.views: dict[str, dict[str, Any]] = {"label": {}, "query": {}}

    async def run(self, input: Any, timeout: float | None) -> Any:
        began = self.loop.now
        while True:
            start = self.start | {"is": "start", "input": input}
            if self.unread:
                start["unread"] = self.unread
                self.unread = []
            try:
                async with self._scope(None) as armed, _time_limit(timeout, began):
                    return await self._stretch(MAIN, start, armed)
            except Restart as restart:
                input = restart.input
                self.news.clear()
                self.body = kept(Body())

    def exchange(self) -> None:
        """Gives the body its news, and does what it says."""
        news = _json.dumps(self.news)
        self.news.clear()
        for command in _json.loads(self.body.round(news)):
            self._obey(command)

    def _obey(self, command: Command) -> None:
        match command["do"]:
            case "crash":
                self.abort(Crash(f"{command['detail']}\n{command['traceback']}"))
            case "label" | "query":
                self.views[command["do"]][command["name"]] = command["value"]
            case "unread":
                self.unread.append(command["input"])
            case "cancel":
                self.steps[command["step"]].cancel()
            case "return" | "raise" | "stopped" | "restart":
                self.stretches[command["stretch"]].end.set_result(command)
            case _:
                stretch = self.stretches[command.get("stretch", MAIN)]
                task = self.steps[command["step"]] = self.loop.create_task(self._step(command, stretch.armed))
                task.add_done_callback(lambda _: self._report(command["step"], task))
                stretch.steps.append(task)

    def _report(self, number: int, task: asyncio.Task[Any]) -> None:
        if task.cancelled():
            self.news.append({"is": "cancelled", "step": number})
        elif (error := task.exception()) is None:
            self.news.append({"is": "done", "step": number, "output": task.result()})
        elif isinstance(error, Failure):
            self.news.append({"is": "failed", "step": number, "error": _problems.problem_of(error)})
        else:
            self.abort(error)

    async def _stretch(self, number: int, news: Command, armed: Armed) -> Any:
        stretch = self.stretches[number] = _Stretch(self.loop.create_future(), armed)
        self.news.append(news)
        try:
            end = await asyncio.shield(stretch.end)
        except asyncio.CancelledError:
            self.news.append({"is": "cancel", "stretch": number})
            await asyncio.shield(stretch.end)
            raise
        finally:
            await _cancel_all(stretch.steps)
        match end["do"]:
            case "raise":
                raise _problems.failure_of(end["error"])
            case "restart":
                raise Restart(end["input"])
            case "stopped":
                raise asyncio.CancelledError
        return end["output"]

    @asynccontextmanager
    async def _scope(self, outer: Armed | None) -> AsyncIterator[Armed]:
        """What is armed in it is undone if it fails, or if the instance is cancelled. Else it goes to `outer`."""
        armed: Armed = []
        try:
            yield armed
        except (Failure, asyncio.CancelledError) as end:
            if isinstance(end, Failure) or outer is None:
                await self._compensate(armed)
            raise
        finally:
            if outer is not None:
                outer.extend(armed)

    async def _compensate(self, armed: Armed) -> None:
        while armed:
            number, input = armed.pop()
            try:
                await self._stretch(number, {"is": "run", "stretch": number, "input": input}, [])
            except Failure as failure:
                self.abort(Crash(f"a compensation handler has failed: {failure.detail}"))

    async def _step(self, command: Command, armed: Armed) -> Any:
        began = self.loop.now
        for attempt in itertools.count(1):
            try:
                async with self._scope(armed) as inner:
                    return await self._attempt(command, attempt, inner)
            except Failure as failure:
                wait = _wait_after(attempt, failure, command.get("retry"), self.loop.now - began)
                if wait is None:
                    raise
            await asyncio.sleep(wait)

    async def _attempt(self, command: Command, attempt: int, armed: Armed) -> Any:
        number = command["step"]
        try:
            async with _time_limit(command.get("timeout"), self.loop.now):
                if command["do"] == "block":
                    output = await self._stretch(number, {"is": "run", "stretch": number, "attempt": attempt}, armed)
                else:
                    output = await self.perform(command, attempt)
        except Failure as failure:
            if command.get("undoIfAttempted") and (failure.type == TIMEOUT or failure.problem.get("outcome")):
                armed.append((command["undo"], command.get("input")))
            raise
        if "undo" in command:
            armed.append((command["undo"], output))
        return output


async def _cancel_all(tasks: list[asyncio.Task[None]]) -> None:
    unfinished = [task for task in tasks if not task.done()]
    for task in unfinished:
        if not task.cancelling():
            task.cancel()
    if unfinished:
        await asyncio.wait(unfinished)


@asynccontextmanager
async def _time_limit(seconds: float | None, began: float) -> AsyncIterator[None]:
    limit = asyncio.timeout_at(None if seconds is None else began + seconds)
    try:
        async with limit:
            yield
    except TimeoutError:
        if not limit.expired():
            raise
        raise Timeout(f"it took more than {seconds} s", type=TIMEOUT, status=408) from None


def _wait_after(attempt: int, failure: Failure, retry: Command | None, elapsed: float) -> float | None:
    """The time until the next attempt, if there is one. Jitter is left out."""
    if retry is None or failure.permanent or attempt > retry.get("count", attempt):
        return None
    wait: float = retry["delay"]
    if retry["exponential"]:
        wait = min(wait * 2 ** min(attempt - 1, 64), retry.get("maxDelay", float("inf")))
    wait = max(wait, failure.retry_after or 0)
    return wait if elapsed + wait <= retry.get("duration", float("inf")) else None
