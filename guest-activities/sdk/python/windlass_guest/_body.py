"""The body of one instance: an event loop that takes news and answers with commands.

docs/code-protocol.md in windlass's repository has what those are.
"""

import asyncio
import contextvars
import sys
import time
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Mapping
from typing import Any

from . import _host, _json, _problems, _workflows
from ._events import Listeners
from ._failure import Failure
from ._loop import Loop, Timer
from ._pauses import Pauses
from ._stretch import CURRENT, MAIN, Branch, Restart, Routine, Stretch
from ._timers import Timers
from ._views import Views

News = dict[str, Any]

_STALL = "the workflow waits for something that can never come: no step is under way, and no task can run"
# Each is a turn of code that polls with a timeout of 0.
_MOST_RELEASES = 1000


class Step(asyncio.Future[None]):
    """It is done when its news has come."""

    __slots__ = ("is_bounded", "kind", "name", "news", "number")
    number: int
    kind: str | None
    name: str | None
    news: News | None
    # Of a block: the host will stop its code, if that does not end.
    is_bounded: bool

    def hear(self, news: News) -> None:
        self.news = news
        if not self.done():
            self.set_result(None)


class Body(Loop):
    main: Stretch
    most_yields = 10_000

    def __init__(self, workflows: Mapping[str, _workflows.Workflow] = _workflows.WORKFLOWS) -> None:
        super().__init__()
        self.workflows = workflows
        self.component = ""
        self.id = ""
        self.past_is_long = False
        self.last_number = 0
        # Counts failures and cancels, which may leave steps unawaited through no fault of the code.
        self.setbacks = 0
        self.commands: list[str] = []
        self.crash: dict[str, Any] | None = None
        self.steps: dict[int, Step] = {}
        # What to do with the news of steps that were cancelled.
        self.late: dict[int, Callable[[News], None]] = {}
        self.routines: dict[int, Routine] = {}
        self.stretches: dict[int, Stretch] = {}
        self.unsettled: dict[Stretch, None] = {}
        self.timers = Timers(self)
        self.pauses = Pauses(self)
        self.listeners = Listeners(self)
        self.views = Views(self.warn)

    def round(self, text: str) -> str:
        """Leaves the interpreter as it found it."""
        outer_loop = asyncio._get_running_loop()
        outer_hooks = sys.get_asyncgen_hooks()
        self._enter()
        try:
            return self._take(text)
        finally:
            _host.is_in_body = False
            sys.set_asyncgen_hooks(*outer_hooks)
            asyncio._set_running_loop(outer_loop)

    def round_in_own_sandbox(self, text: str) -> str:
        if not self.id:
            self._enter()
        return self._take(text)

    def _enter(self) -> None:
        asyncio._set_running_loop(self)
        sys.set_asyncgen_hooks(None, self._close_generator)
        _host.is_in_body = True

    def _take(self, text: str) -> str:
        # The first news has the input, which may be read as a Decimal.
        all_news = _json.loads_compact(text) if self.id else _json.loads_keeping_spelling(text)
        try:
            for news in all_news:
                self._hear(news)
            return self._answer(all_news)
        except (Exception, SystemExit) as error:
            return _json.dumps([_problems.crash(error)])

    def _hear(self, news: News) -> None:
        match news["is"]:
            case "done" | "failed" | "cancelled":
                self._hear_of_step(news)
            case "start":
                self._start(news)
            case "run":
                routine = self.routines[news["stretch"]]
                stretch = self._add_stretch(news["stretch"], news.get("attempt", 1))
                stretch.begin(routine.code(news.get("input")), routine.context.copy())
            case "cancel":
                self._run()  # The code first learns of the steps that had completed.
                if news["stretch"] in self.stretches:
                    self.stretches[news["stretch"]].cancel()
            case "long":
                self.past_is_long = True

    def _hear_of_step(self, news: News) -> None:
        number = news["step"]
        if (step := self.steps.pop(number, None)) is not None:
            step.hear(news)
        elif number in self.timers.open:
            self.timers.hear(news)
        elif number in self.late:
            self.late.pop(number)(news)

    def _start(self, news: News) -> None:
        self.component = news["component"]
        self.id = news["id"]
        if news["workflow"] not in self.workflows:
            raise LookupError(f"this component has no workflow `{news['workflow']}`")
        self.listeners.unread.extend(news.get("unread", ()))
        self.main = self._add_stretch(MAIN, 1)
        self.main.begin(self.workflows[news["workflow"]].run(news.get("input")), contextvars.copy_context())

    def _add_stretch(self, number: int, attempt: int) -> Stretch:
        self.stretches[number] = Stretch(self, number, attempt)
        return self.stretches[number]

    def _run(self) -> None:
        """Timers come after all other news, so that a timeout does not throw away a result that came with it."""
        releases = 0
        while self.crash is None:
            self.drain()
            if self.timers.due and releases < _MOST_RELEASES:
                releases += 1
                self.timers.release_due()
            elif self.unsettled:
                self.unsettled.popitem()[0].settle()
            else:
                return

    def _answer(self, all_news: list[News]) -> str:
        if self.pauses.timer is not None:
            self.pauses.end(self.pauses.timer)
        self._run()
        if self.ready or self.timers.due:
            self._run_until_pause()
        if self.timers.new:
            self.timers.open_new()
        if self.crash is None and self._is_stalled():
            self._end_stall()
            return self._answer(all_news)
        if self.crash is not None:
            return _json.dumps([self.crash])
        if self.listeners.has_work:
            self.listeners.end_round(all_news)
        commands = self.commands
        self.commands = []
        if self.views.fresh or self.views.functions:
            commands[:0] = self.views.changes()
        return f"[{','.join(commands)}]"

    def _run_until_pause(self) -> None:
        """Code that keeps yielding has nothing to wait for unless a step is under way."""
        while self.crash is None and self.stretches and (self.ready or self.timers.due):
            self.timers.open_new()
            if not self._is_stalled():
                self.pauses.begin()
                return
            self._run()

    def _is_stalled(self) -> bool:
        for number, step in self.steps.items():
            block = self.stretches.get(number)
            if block is None or (step.is_bounded and not block.is_cancelled):
                return False
        return bool(self.stretches) and not self.timers.open

    def _end_stall(self) -> None:
        """The likely cause is a task that has failed unseen."""
        for stretch in self.stretches.values():
            if stretch.error is None and (error := stretch.unseen_error()) is not None:
                stretch.fail_with(error)
                return
        branches = [branch for stretch in self.stretches.values() for branch in stretch.branches]
        places = dict.fromkeys(f"A task waits at:\n{_problems.place_of(branch.get_coro())}" for branch in branches)
        self.crash_with({"do": "crash", "detail": _STALL, "traceback": "".join(places)})

    def crash_with(self, command: dict[str, Any]) -> None:
        self.crash = self.crash or command

    def warn(self, message: str, error: BaseException) -> None:
        text = f"{message}\n{_problems.traceback_of(error) or _problems.summary(error)}"
        _host.get().log("warn", text.rstrip())

    # Steps

    def stretch(self) -> Stretch:
        """The one whose code is running."""
        stretch = CURRENT.get(self.main)
        return self.main if stretch.has_ended else stretch

    def next_number(self) -> int:
        self.last_number += 1
        return self.last_number

    def tell(self, command: dict[str, Any]) -> None:
        """It is written at once, so that later changes to its values do not reach it."""
        self.commands.append(_json.dumps(command))

    def ask(self, command: dict[str, Any], stretch: Stretch) -> int:
        command["step"] = number = self.next_number()
        if stretch.number != MAIN:
            command["stretch"] = stretch.number
        self.tell(command)
        return number

    def open(self, command: dict[str, Any]) -> Step:
        return self.expect(self.ask(command, self.stretch()), command["do"], command.get("name"))

    def expect(self, number: int, kind: str | None = None, name: str | None = None) -> Step:
        self.steps[number] = step = Step(loop=self)
        step.number = number
        step.kind = kind
        step.name = name
        step.news = None
        step.is_bounded = False
        return step

    async def outcome(self, step: Step, on_late_news: Callable[[News], None] | None = None) -> Any:
        """Waits for the step's output. To cancel the wait is to cancel the step."""
        try:
            await step
        except asyncio.CancelledError:
            self.abandon(step, on_late_news)
            raise
        news = step.news or {}
        if news["is"] == "done":
            return news.get("output")
        self.setbacks += 1
        if news["is"] == "failed":
            raise _problems.failure_of(news["error"])
        self.stretch().is_cancelled = True
        raise asyncio.CancelledError

    def abandon(self, step: Step, on_late_news: Callable[[News], None] | None) -> None:
        if self.steps.pop(step.number, None) is not None:
            self.tell({"do": "cancel", "step": step.number})
            if on_late_news is not None:
                self.late[step.number] = on_late_news
        elif on_late_news is not None and step.news is not None:
            on_late_news(step.news)

    def effects_awaited_by(self, branches: Iterable[Branch]) -> Iterator[str]:
        """The steps with effects that these tasks are in the middle of, also within blocks."""
        for branch in branches:
            step = branch._fut_waiter  # type: ignore[attr-defined]
            if branch.cancelling() or not isinstance(step, Step):
                continue
            if step.number in self.stretches:
                yield from self.effects_awaited_by(self.stretches[step.number].branches)
            elif step.kind not in (None, "sleep", "listen", "save"):
                yield f"{step.kind} {step.name}" if step.name else str(step.kind)

    # The ends of stretches

    def end(self, stretch: Stretch, command: dict[str, Any]) -> None:
        self.tell(command | {"stretch": stretch.number})
        del self.stretches[stretch.number]
        if stretch is self.main:
            self.listeners.note_end_of_workflow()

    def end_with_output(self, stretch: Stretch, output: object) -> None:
        routine = self.routines.get(stretch.number)
        if routine is not None:
            routine.has_output = True
            routine.output = output
            routine.error = None
        try:
            self.end(stretch, {"do": "return", "output": output})
        except (TypeError, ValueError) as error:
            if routine is None:
                raise TypeError(f"the workflow's output is not JSON: {error}") from None
            # It stays in the body, and only history does without it.
            self.end(stretch, {"do": "return", "output": None})

    def end_with_error(self, stretch: Stretch, error: BaseException) -> None:
        routine = self.routines.get(stretch.number)
        if routine is not None:
            routine.error = error
        if isinstance(error, Failure):
            self.end(stretch, {"do": "raise", "error": _problems.problem_of(error)})
        elif isinstance(error, Restart) and routine is None:
            self.end(stretch, {"do": "restart", "input": error.input})
        else:
            # Whoever awaits the block passes the restart on.
            self.end(stretch, {"do": "return", "output": None})

    # The event loop

    def time(self) -> float:
        return time.monotonic()

    def keep(self, timer: Timer) -> None:
        self.timers.add(timer, self.stretch())

    def _timer_handle_cancelled(self, timer: Timer) -> None:
        self.timers.cancel(timer)

    def create_task(self, coro: Any, **options: Any) -> Branch:
        return self.stretch().start(coro, **options)

    def _close_generator(self, generator: AsyncGenerator[Any, Any]) -> None:
        self.create_task(generator.aclose())

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        error = context.get("exception")
        if error is not None and "handle" in context:
            self.crash_with(_problems.crash(error))
        elif isinstance(error, asyncio.CancelledError):
            return  # A `gather` whose tasks were cancelled says so whenever it is collected.
        elif error is not None and _host.is_in_body:
            self.warn(context["message"], error)


def current() -> Body:
    loop = asyncio._get_running_loop()
    if not isinstance(loop, Body):
        raise RuntimeError(
            "`flow` works only in a function under `@workflow`; an activity has `http`, `sql` and `context`, "
            "and a test runs a workflow with `windlass_guest.testing.Run`"
        )
    return loop
