"""Runs a workflow in an ordinary unit test, with mocks and a virtual clock."""

import asyncio
import inspect
import itertools
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal, Self
from unittest import mock

from . import _activities, _declared, _events, _host, _json, _options, _problems, _workflows
from ._failure import Failure
from ._options import Duration
from ._simulation import Command, Crash, Instance, VirtualLoop

__all__ = ["Crash", "Run", "Step"]

_START = datetime(2030, 1, 1, tzinfo=UTC)
_HORIZON = timedelta(days=3650)
_LINK_MS = 30 * 86_400_000


@dataclass(frozen=True)
class Step:
    """One attempt of a step. `kind` is such as `call`, `http` or `sleep`, and `at` counts seconds from the start."""

    kind: str
    name: str
    input: Any
    at: float


class Run:
    """An instance of `workflow`, which has run as far as it can before any time passes.

    `mocks` has answers for activities and children, by name or by function, and for `"http"` the reply's content.
    An answer is a value, a `Failure`, or a function of the input, which may be async and sleep. The component's
    own activities and workflows really run unless they are mocked, with the `testing.Host` that is in force.
    The `component` is named after the workflow's folder by default.
    """

    def __init__(
        self,
        workflow: Callable[..., object],
        input: object = None,
        *,
        mocks: Mapping[Any, object] | None = None,
        component: str | None = None,
        id: str = "test",
    ) -> None:
        from .testing import Host

        declared = _declared.find(workflow)
        if not isinstance(declared, _workflows.Workflow):
            raise TypeError(f"expected a function under `@workflow`, not {workflow!r}")
        self.steps: list[Step] = []
        self.host = _host.current if isinstance(_host.current, Host) else Host()
        self._component = component or Path(inspect.getfile(workflow)).resolve().parent.name
        self._mocks = {self._key(target): answer for target, answer in (mocks or {}).items()}
        self._unused_mocks = dict.fromkeys(self._mocks)
        # The component's own functions that have run, for lack of a mock.
        self._real: dict[str, None] = {}
        self._loop = VirtualLoop()
        self._ids = itertools.count(1)
        self._instances: list[Instance] = []
        self._inbox: list[Command] = []
        self._listeners: dict[asyncio.Future[Any], Command] = {}
        self._answers: dict[str, Command] = {}
        self._aborted_by: BaseException | None = None
        self._task = self._loop.create_task(self._start(declared, id, _through_json(input)))
        self.advance(0)

    @property
    def status(self) -> Literal["waiting", "completed", "faulted", "cancelled"]:
        if not self._task.done():
            return "waiting"
        if self._task.cancelled():
            return "cancelled"
        return "faulted" if self._task.exception() else "completed"

    @property
    def elapsed(self) -> float:
        """Virtual seconds since the start."""
        return self._loop.now

    @property
    def labels(self) -> dict[str, Any]:
        return {name: value for name, value in self._instances[0].views["label"].items() if value is not None}

    @property
    def queries(self) -> dict[str, Any]:
        return dict(self._instances[0].views["query"])

    def inputs(self, target: object) -> list[Any]:
        """What an activity, a child or `"http"` was given, or an emitted event's type carried, at each attempt."""
        return [step.input for step in self.steps if step.kind != "listen" and step.name == self._key(target)]

    def advance(self, duration: Duration) -> Self:
        """Lets this much time pass, or less if the workflow ends."""
        until = self.elapsed + _options.seconds(duration)
        self._run(until)
        if not self._task.done():
            self._loop.now = max(self.elapsed, until)
        return self

    def result(self) -> Any:
        """Lets time pass until the workflow ends. Returns its output as JSON data, or raises its `Failure`."""
        self._run(self.elapsed + _HORIZON.total_seconds())
        self._check_mocks()
        if self.status in ("waiting", "cancelled"):
            awaited = ", ".join(command["name"] for command in self._listeners.values())
            raise AssertionError(f"the workflow is {self.status}" + (f"; it listens for {awaited}" if awaited else ""))
        return self._task.result()

    def send(self, type: str, data: object = None, *, subject: str | None = None) -> Self:
        """Delivers an event, which waits until a `listen` of the instance or of a child takes it."""
        self._deliver(type, data, subject)
        return self.advance(0)

    def ask(self, type: str, data: object = None, *, subject: str | None = None, wait: Duration = 30) -> Any:
        """Sends a request. Returns the reply, or raises the refusal as a `Failure`."""
        event = self._deliver(type, data, subject)
        self._run(self.elapsed + _options.seconds(wait), is_enough=lambda: event["id"] in self._answers)
        if event in self._inbox:
            self._inbox.remove(event)
            raise AssertionError(f"the request {type} was not taken")
        if event["id"] not in self._answers:
            raise AssertionError(f"the request {type} was taken, and not answered")
        answer = self._answers[event["id"]]
        if answer.get("refuses"):
            raise _problems.failure_of({"type": "about:blank"} | answer["input"]["problem"])
        return answer["input"]

    def cancel(self) -> Self:
        """Cancels the instance, which then cleans up and compensates."""
        self._task.cancel()
        return self.advance(0)

    def _key(self, target: object) -> str:
        declared = _declared.find(target)
        if isinstance(declared, _workflows.Workflow):
            return self._workflow_name(declared.name)
        return str(target) if declared is None else f"{self._component}.{declared.name}"

    def _workflow_name(self, name: str) -> str:
        return name if "." in name else f"{self._component}.{name}".replace("_", "-")

    def _start(self, workflow: _workflows.Workflow, id: str, input: Any) -> Coroutine[Any, Any, Any]:
        start = {"component": self._component, "workflow": workflow.name, "id": id}
        self._instances.append(Instance(self._loop, start, self._perform, self._abort))
        timeout = workflow.settings.get("timeout")
        return self._instances[-1].run(input, None if timeout is None else _options.seconds(timeout))

    def _abort(self, error: BaseException) -> None:
        self._aborted_by = self._aborted_by or error

    def _run(self, until: float, is_enough: Callable[[], bool] = lambda: False) -> None:
        with self._in_force():
            while self._aborted_by is None:
                self._loop.drain()
                if instance := next((instance for instance in self._instances if instance.news), None):
                    instance.exchange()
                elif self._task.done() or is_enough() or not self._loop.skip_to_next_timer(until):
                    break
        if self._aborted_by is not None:
            raise self._aborted_by
        if self._task.done():
            self._check_mocks()

    def _check_mocks(self) -> None:
        """Raises if a function has run for real, and a mock that looks meant for it was never used."""
        own = {f"{self._component}.{name}" for name in _activities.FUNCTIONS}
        own |= set(map(self._workflow_name, _workflows.WORKFLOWS))
        for name in (name for name in self._unused_mocks if name not in own):
            component, _, function = name.rpartition(".")
            if real := [each for each in self._real if component == self._component or each.endswith(f".{function}")]:
                ran = "`, `".join(real)
                raise AssertionError(f"nothing used the mock `{name}`, and `{ran}` ran for real; rename or remove it")

    @contextmanager
    def _in_force(self) -> Iterator[None]:
        def pass_time(seconds: float) -> None:
            self._loop.now += seconds

        def now() -> float:
            return _START.timestamp() + self.elapsed

        outer_loop = asyncio._get_running_loop()
        asyncio._set_running_loop(self._loop)
        try:
            with (
                mock.patch.multiple("time", time=now, monotonic=self._loop.time, sleep=pass_time),
                mock.patch.object(_host, "current", self.host),
            ):
                yield
        finally:
            asyncio._set_running_loop(outer_loop)

    async def _perform(self, command: Command, attempt: int) -> Any:
        kind = command["do"]
        input = command.get("input")
        name = str(command.get("name", kind))
        if kind in ("child", "spawn"):
            name = self._workflow_name(name)
        self.steps.append(Step(kind, name, input, self.elapsed))
        match kind:
            case "call" | "child" if name in self._mocks:
                return await self._mocked(name, input)
            case "call":
                return await self._aside(self._call, name, input, attempt)
            case "child":
                return await self._child(name, input)
            case "http":
                return {"statusCode": 200, "headers": {}, "content": await self._mocked(name, input)}
            case "sleep":
                return await asyncio.sleep(command["input"])
            case "listen":
                return await self._listen(command)
            case "reply":
                self._answers.setdefault(command["request"]["id"], command)
            case "callback":
                lifetime = timedelta(milliseconds=command["input"].get("expires", {}).get("milliseconds", _LINK_MS))
                expiry = _START + timedelta(seconds=self.elapsed) + lifetime
                return {"url": f"https://windlass.test/callbacks/{next(self._ids)}", "expiresAt": expiry.isoformat()}
            case "emit" | "spawn":
                return f"{kind}-{next(self._ids)}"
        return input

    async def _aside(self, function: Callable[..., Any], *arguments: object) -> Any:
        """The time for which the function blocks passes for its step alone, so a timeout can come first."""
        began = self._loop.now
        try:
            return function(*arguments)
        finally:
            took = self._loop.now - began
            self._loop.now = began
            if took > 0:
                await asyncio.sleep(took)

    async def _mocked(self, name: str, input: Any) -> Any:
        if name not in self._mocks:
            raise AssertionError(f"`{name}` has no mock; pass `mocks={{{name!r}: …}}`")
        self._unused_mocks.pop(name, None)
        answer = self._mocks[name]
        if callable(answer):
            answer = await self._aside(answer, input)
        if inspect.isawaitable(answer):
            answer = await answer
        if isinstance(answer, Failure):
            raise answer
        return _through_json(answer)

    def _call(self, name: str, input: Any, attempt: int) -> Any:
        component, _, function = name.partition(".")
        if component != self._component or function not in _activities.FUNCTIONS:
            raise AssertionError(f"`{name}` has no mock; pass `mocks={{{name!r}: …}}`")
        self._real[name] = None
        outer = self.host.context
        self.host.context = replace(outer, attempt=attempt)
        try:
            return self.host.run(function, input)
        except Failure:
            raise
        except Exception as error:
            raise Failure(_problems.summary(error)) from error
        finally:
            self.host.context = outer

    async def _child(self, name: str, input: Any) -> Any:
        for workflow in _workflows.WORKFLOWS.values():
            if self._workflow_name(workflow.name) == name:
                self._real[name] = None
                return await self._start(workflow, f"child-{next(self._ids)}", input)
        return await self._mocked(name, input)

    async def _listen(self, command: Command) -> Any:
        for event in self._inbox:
            if _events.selects(command, event):
                self._inbox.remove(event)
                return event
        arrival = self._loop.create_future()
        self._listeners[arrival] = command
        try:
            return await arrival
        finally:
            del self._listeners[arrival]

    def _deliver(self, type: str, data: object, subject: str | None) -> Command:
        event = {"specversion": "1.0", "id": f"event-{next(self._ids)}", "source": "/test", "type": type}
        event |= _options.given({"data": _through_json(data), "subject": subject})
        for arrival, command in self._listeners.items():
            if not arrival.done() and _events.selects(command, event):
                arrival.set_result(event)
                return event
        self._inbox.append(event)
        return event


def _through_json(value: object) -> Any:
    return _json.loads(_json.dumps(value))
