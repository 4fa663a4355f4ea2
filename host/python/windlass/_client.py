"""The client. `_blocking_client.py` runs this same code on connections that block."""

import os
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any, Literal, Self, TypedDict, Unpack

import msgspec

from . import _json
from ._asyncio_transport import AsyncioTransport
from ._events import EventOptions, check_names, deliver
from ._http import Hosts, Trust, Urls, header, query, segment
from ._instance import LONGEST_HOLD, STATE, AsyncInstance, deadline_after, is_settled, output_of, task_map
from ._session import Request, Session, read
from ._units import Duration, Moment, moment_text, seconds
from ._views import Affected, AffectedPage, Receipt, Summary, SummaryPage

PATIENCE = 30.0

Action = Literal["cancel", "terminate", "suspend", "resume", "migrate", "purge"]


class StartOptions(TypedDict, total=False):
    id: str | None
    """The same id and input again is the same instance."""
    reuse: bool
    """Begins a new run under `id`, if its last one has ended and cannot be resumed."""
    at: Moment | None
    """Delays it until a time, or by a length of time."""
    idempotency_key: str | None
    """Makes a start with no `id`, or with `reuse`, safe for the application to repeat."""
    traceparent: str | None


class Selector(TypedDict, total=False):
    workflow: str
    status: str | Sequence[str]
    task: str
    error_type: str
    labels: Mapping[str, str | int | bool]
    since: Moment
    before: Moment


class _Started(msgspec.Struct):
    id: str


_STARTED = _json.decoder(_Started)
_SUMMARIES = _json.decoder(SummaryPage)
_AFFECTED = _json.decoder(AffectedPage)


def _start_request(workflow: str, input: object, options: StartOptions) -> Request:
    check_names(options, StartOptions)
    id = options.get("id")
    reuse = "ended" if options.get("reuse") else None
    key = options.get("idempotency_key")
    if key is None and (id is None or reuse):
        key = os.urandom(16).hex()
    parameters = query(id=id, reuse=reuse, at=moment_text(options.get("at")))
    headers = header("idempotency-key", key) + header("traceparent", options.get("traceparent"))
    body = b"{}" if input is msgspec.UNSET else _json.dumps(input)
    return Request("POST", f"/v1/workflows/{segment(workflow)}/instances{parameters}", body, headers)


def _selection(selector: Selector) -> dict[str, Any]:
    check_names(selector, Selector)
    status = selector.get("status")
    labels = selector.get("labels") or {}
    return {
        "workflow": selector.get("workflow"),
        "status": status if status is None or isinstance(status, str) else ",".join(status),
        "task": selector.get("task"),
        "errorType": selector.get("error_type"),
        "label": [f"{name}={_label_text(value)}" for name, value in labels.items()],
        "since": moment_text(selector.get("since")),
        "before": moment_text(selector.get("before")),
    }


def _label_text(value: str | int | bool) -> str:
    return value if isinstance(value, str) else _json.dumps(value).decode()


class AsyncClient:
    """Starts, talks to and operates instances.

    `url` may list several hosts of one store. A request that fails for a passing reason is sent again for `patience`.
    """

    def __init__(
        self,
        url: Urls,
        token: str | None = None,
        *,
        tenant: str | None = None,
        tls: Trust | None = None,
        patience: Duration = PATIENCE,
    ) -> None:
        self._session = Session(Hosts.at(url, tls), AsyncioTransport(), token, tenant, seconds(patience))

    @classmethod
    def _on(cls, session: Session) -> Self:
        client = cls.__new__(cls)
        client._session = session
        return client

    def for_tenant(self, tenant: str) -> Self:
        """A client for another tenant, on the same connections."""
        return self._on(self._session.for_tenant(tenant))

    def instance(self, id: str) -> AsyncInstance:
        """A handle on an instance. It asks the host nothing."""
        return AsyncInstance(self._session, id)

    async def start(
        self, workflow: str, input: object = msgspec.UNSET, **options: Unpack[StartOptions]
    ) -> AsyncInstance:
        """Starts an instance once, even if an answer is lost. The input is `{}` by default."""
        answer = await self._session.send(_start_request(workflow, input, options))
        return self.instance(read(_STARTED, answer).id)

    async def run(
        self,
        workflow: str,
        input: object = msgspec.UNSET,
        *,
        timeout: Duration | None = None,
        **options: Unpack[StartOptions],
    ) -> Any:
        """`start` and then `output`, in one request if the workflow is quick."""
        deadline = deadline_after(timeout)
        request = _start_request(workflow, input, options)
        request.hold_until = min(deadline, time.monotonic() + LONGEST_HOLD)
        request.give_up_by = deadline
        state = read(STATE, await self._session.send(request))
        if not is_settled(state):
            state = await self.instance(state.id)._wait_until(deadline)
        return output_of(state)

    async def send_or_start(
        self, workflow: str, id: str, type: str, data: object = None, **options: Unpack[EventOptions]
    ) -> Receipt:
        """Sends an event to the instance `id`. If that is new or its last run is over, the data also starts it."""
        target = f"/v1/workflows/{segment(workflow)}/events{query(id=id)}"
        return await deliver(self._session, target, type, data, options)

    async def broadcast(self, type: str, data: object = None, **options: Unpack[EventOptions]) -> Receipt:
        """Sends an event to all that listen for it."""
        return await deliver(self._session, "/v1/events", type, data, options)

    async def list(self, *, page_size: int = 100, **selector: Unpack[Selector]) -> AsyncIterator[Summary]:
        """The selected instances, newest first. Pages are fetched as they are needed."""
        selection = _selection(selector)
        after = None
        while True:
            target = f"/v1/instances{query(**selection, limit=page_size, after=after)}"
            page = read(_SUMMARIES, await self._session.send(Request("GET", target)))
            for summary in page.instances:
                yield summary
            if (after := page.next) is None:
                return

    async def act(
        self,
        action: Action,
        *,
        all: bool = False,
        dry_run: bool = False,
        latest: bool = False,
        map: Mapping[str, str | None] | None = None,
        **selector: Unpack[Selector],
    ) -> Affected:
        """Applies an action to every selected instance that it fits. An empty selector needs `all`."""
        # `workflow=None` must not widen what is cancelled or purged.
        if unset := [name for name, value in selector.items() if value is None or value == {}]:
            raise ValueError(f"`{unset[0]}` selects nothing; give it a value, or leave it out")
        options = {**_selection(selector), "all": all, "dryRun": dry_run, "latest": latest, "map": task_map(map)}
        total = Affected()
        after = None
        while True:
            target = f"/v1/actions/{segment(action)}{query(**options, after=after)}"
            page = read(_AFFECTED, await self._session.send(Request("POST", target, is_repeatable=dry_run)))
            for name in Affected.__struct_fields__:
                setattr(total, name, getattr(total, name) + getattr(page, name))
            if (after := page.next) is None:
                return total

    async def close(self) -> None:
        """Closes the idle connections."""
        self._session.transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.close()
