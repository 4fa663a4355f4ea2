"""What a workflow's code can do."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NoReturn, TypeVar, Unpack, cast, overload

from . import _activities, _body, _declared, _options, _steps, _workflows
from ._failure import Failure
from ._options import Duration, Retry, Secret
from ._steps import BlockOptions, Handler, Options
from ._stretch import Restart
from ._unawaited import watched

In = TypeVar("In")
Out = TypeVar("Out")


@dataclass(frozen=True)
class Event:
    """A CloudEvent. `attributes` has the whole of it, with any extensions."""

    type: str
    data: Any
    id: str
    source: str
    subject: str | None
    attributes: dict[str, Any] = field(repr=False)

    @watched
    async def reply(self, answer: object = None) -> None:
        """Answers the request. If the event is none, nothing happens."""
        await self._answer({"input": answer})

    @watched
    async def refuse(self, detail: str, *, status: int = 422, type: str | None = None) -> None:
        """Answers the request with a problem."""
        if not (isinstance(status, int) and 400 <= status <= 599):
            raise ValueError(f"a refusal's status must be from 400 to 599, not {status!r}")
        problem = _options.given({"type": type, "status": status, "detail": detail})
        await self._answer({"input": {"problem": problem}, "refuses": True})

    async def _answer(self, members: dict[str, Any]) -> None:
        await _take({"do": "reply", "request": {"id": self.id, "source": self.source}} | members)


@dataclass(frozen=True)
class HttpResult:
    """A successful reply. `content` is JSON if its type says so, else text, or base64 if it is no text."""

    status: int
    headers: dict[str, str]
    content: Any


@dataclass(frozen=True)
class Link:
    """An unguessable URL that delivers one event to this instance."""

    url: str
    expires_at: datetime


class Flow:
    """Each async method takes a step, whose result outlives a crash. One that fails raises `Failure`."""

    @property
    def id(self) -> str:
        """The instance's id."""
        return _body.current().id

    @property
    def attempt(self) -> int:
        """Counts from 1 in the nearest block of `flow.retry`."""
        return _body.current().stretch().attempt

    @property
    def past_is_long(self) -> bool:
        """Whether it is time to `restart`."""
        return _body.current().past_is_long

    @overload
    async def call(self, activity: str, input: object = None, /, **options: Unpack[Options]) -> Any: ...
    @overload
    async def call(self, activity: Callable[[In], Out], input: In, /, **options: Unpack[Options]) -> Out: ...
    @overload
    async def call(self, activity: Callable[[], Out], /, **options: Unpack[Options]) -> Out: ...
    @watched
    async def call(self, activity: Any, input: object = None, /, **options: Unpack[Options]) -> Any:
        """Runs an activity: `"COMPONENT.FUNCTION"`, or a function of this component, whose types are kept."""
        body = _body.current()
        name, read = (activity, None) if isinstance(activity, str) else _typed(activity, _activities.Function)
        command = {"do": "call", "name": name, "input": input}
        if options:
            _steps.add_options(body, command, options, read)
        output = await body.outcome(body.open(command))
        return read(output) if read else output

    @watched
    async def http(
        self,
        method: str,
        url: str,
        *,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str | Secret] | None = None,
        body: object = None,
        **options: Unpack[Options],
    ) -> HttpResult:
        """Has the host send a request, as `call: http` does. A status that is no success raises."""
        plain = {name: value for name, value in (headers or {}).items() if not isinstance(value, Secret)}
        secret = {
            name: {"secret": value.name, "prefix": value.prefix}
            for name, value in (headers or {}).items()
            if isinstance(value, Secret)
        }
        request = {
            "method": method,
            "url": url,
            "query": dict(query) if query else None,
            "headers": plain or None,
            "secretHeaders": secret or None,
            "body": body,
        }
        return _http_result(await _take({"do": "http", "input": _options.given(request)}, options, _http_result))

    @watched
    async def sleep(self, duration: Duration) -> None:
        """Waits, and holds no memory meanwhile."""
        await _take({"do": "sleep", "input": _options.seconds(duration)})

    @watched
    async def listen(
        self,
        type: str,
        *,
        subject: str | None = None,
        where: Mapping[str, object] | None = None,
        timeout: Duration | None = None,
    ) -> Event:
        """Waits for an event whose data has the members `where`. After `timeout` it raises a `TimeoutError`."""
        body = _body.current()
        command = _options.given({"do": "listen", "subject": subject, "where": dict(where) if where else None})
        command["name"] = _text("an event's type", type)
        _steps.add_options(body, command, {"timeout": timeout}, None)
        event = await body.listeners.listen(command)
        return Event(event["type"], event.get("data"), event["id"], event["source"], event.get("subject"), event)

    @watched
    async def emit(self, type: str, data: object = None, *, subject: str | None = None) -> str:
        """Broadcasts an event, and returns its id."""
        command = {"do": "emit", "name": _text("an event's type", type), "input": data}
        return str(await _take(command | _options.given({"subject": subject})))

    @watched
    async def callback(
        self,
        type: str,
        *,
        subject: str | None = None,
        title: str | None = None,
        choices: Sequence[object] | None = None,
        data: Mapping[str, object] | None = None,
        expires: Duration | None = None,
    ) -> Link:
        """Makes a link that delivers one event of this type, which `listen` then takes."""
        lifetime = None if expires is None else _options.in_language(expires)
        link = {"type": type, "subject": subject, "title": title, "choices": choices, "data": data, "expires": lifetime}
        made = await _take({"do": "callback", "input": _options.given(link)})
        return Link(made["url"], datetime.fromisoformat(made["expiresAt"]))

    @overload
    async def child(
        self, workflow: str, input: object = None, /, *, version: str | None = None, **options: Unpack[Options]
    ) -> Any: ...
    @overload
    async def child(
        self, workflow: Callable[[In], Awaitable[Out]], input: In, /, **options: Unpack[Options]
    ) -> Out: ...
    @overload
    async def child(self, workflow: Callable[[], Awaitable[Out]], /, **options: Unpack[Options]) -> Out: ...
    @watched
    async def child(
        self, workflow: Any, input: object = None, /, *, version: str | None = None, **options: Unpack[Options]
    ) -> Any:
        """Runs a workflow as an instance of its own: `"NAMESPACE.NAME"`, or a function of this component."""
        name, read = (workflow, None) if isinstance(workflow, str) else _typed(workflow, _workflows.Workflow)
        command = {"do": "child", "name": name, "input": input} | _options.given({"version": version})
        output = await _take(command, options, read)
        return read(output) if read else output

    @overload
    async def spawn(self, workflow: str, input: object = None, /, *, version: str | None = None) -> str: ...
    @overload
    async def spawn(self, workflow: Callable[[In], Awaitable[object]], input: In, /) -> str: ...
    @overload
    async def spawn(self, workflow: Callable[[], Awaitable[object]], /) -> str: ...
    @watched
    async def spawn(self, workflow: Any, input: object = None, /, *, version: str | None = None) -> str:
        """Starts a child that goes its own way, and returns its id."""
        if not isinstance(workflow, str):
            workflow = _steps.name_of(_body.current(), _declaration(workflow, _workflows.Workflow))
        return str(
            await _take({"do": "spawn", "name": workflow, "input": input} | _options.given({"version": version}))
        )

    @watched
    async def retry(self, block: Callable[[], Awaitable[Out]], retry: Retry, /, **options: Unpack[BlockOptions]) -> Out:
        """Runs `block` until it raises no `Failure`. What an attempt has armed is undone before the next."""
        output: Out = await _steps.run_block(_body.current(), block, retry, cast(Options, options))
        return output

    @watched
    async def compensate(self, handler: Handler, input: object = None, /) -> None:
        """Arms a handler. It runs, on `input` if it takes one, when the block or workflow fails or is cancelled."""
        undo = _steps.add_handler(_body.current(), handler, lambda _: input)
        await _take({"do": "compensation", "undo": undo, "input": input})

    @watched
    async def save(self) -> None:
        """A persistence point."""
        await _take({"do": "save"})

    def label(self, name: str, value: object) -> None:
        """Sets a label, by which instances are found. A function is evaluated whenever the workflow has run."""
        _body.current().views.publish("label", name, value)

    def query(self, name: str, value: object) -> None:
        """Publishes the answer to a query. A function is evaluated whenever the workflow has run."""
        _body.current().views.publish("query", name, value)

    def restart(self, input: object = None) -> NoReturn:
        """Leaves the workflow, as an exception does, and begins it again with this input and no past."""
        if _body.current().main.has_ended:
            raise Failure.configuration("the workflow has ended, so its handlers cannot restart it")
        raise Restart(input)


flow = Flow()


async def _take(
    command: dict[str, Any], options: Options | None = None, read: Callable[[Any], Any] | None = None
) -> Any:
    body = _body.current()
    if options:
        _steps.add_options(body, command, options, read)
    return await body.outcome(body.open(command))


def _declaration(function: object, kind: type[_declared.Declared]) -> _declared.Declared:
    declared = _declared.find(function)
    if isinstance(declared, kind):
        return declared
    if isinstance(declared, _workflows.Workflow):
        raise TypeError(f"`{declared.name}` is a workflow; run it with `flow.child` or `flow.spawn`")
    if declared is not None:
        raise TypeError(f"`{declared.name}` is an activity; run it with `flow.call`")
    decorator = "@workflow" if kind is _workflows.Workflow else "@activity"
    raise TypeError(f"expected a name, or a function under `{decorator}`, not {function!r}")


def _typed(function: object, kind: type[_declared.Declared]) -> tuple[str, Callable[[Any], Any]]:
    declared = _declaration(function, kind)
    return _steps.name_of(_body.current(), declared), declared.output_reader


def _text(meaning: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{meaning} is a string, not {value!r}")
    return value


def _http_result(output: dict[str, Any]) -> HttpResult:
    return HttpResult(output["statusCode"], output.get("headers") or {}, output.get("content"))
