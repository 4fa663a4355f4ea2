"""One instance, as a client sees and operates it."""

import math
import time
import uuid
from collections.abc import AsyncIterator, Mapping
from typing import Any, Unpack

import msgspec

from . import _json
from ._errors import InstanceCancelled, InstanceFaulted, InstanceSuspended, ReplyPending, WaitTimeout
from ._events import EventOptions, deliver, event_request
from ._http import query, segment
from ._session import Request, Session, read
from ._units import Duration, seconds
from ._views import Affected, HistoryEntry, HistoryPage, Receipt, State

LONGEST_HOLD = 25.0
"""Proxies end a request that is silent for long, so a wait is made of several."""

_WITHOUT_OUTPUT = {"faulted": InstanceFaulted, "cancelled": InstanceCancelled, "suspended": InstanceSuspended}


class _Reply(msgspec.Struct):
    reply: Any


STATE = _json.decoder(State)
_AFFECTED = _json.decoder(Affected)
_HISTORY = _json.decoder(HistoryPage)
_REPLY = _json.decoder(_Reply)
_VALUE = _json.decoder(object)


def deadline_after(timeout: Duration | None) -> float:
    return math.inf if timeout is None else time.monotonic() + seconds(timeout)


def is_settled(state: State) -> bool:
    """One that has stopped may have a command to carry out still, such as `resume`."""
    is_stopped = state.status in _WITHOUT_OUTPUT
    return state.status == "completed" or (is_stopped and not state.has_mail)


def output_of(state: State) -> Any:
    if state.status != "completed":
        raise _WITHOUT_OUTPUT[state.status](state)
    return state.output


def task_map(renamed: Mapping[str, str | None] | None) -> list[str]:
    return [f"{old}={new or ''}" for old, new in (renamed or {}).items()]


class AsyncInstance:
    """A handle, which a client's `start` and `instance` give. An id means its newest run."""

    def __init__(self, session: Session, id: str) -> None:
        self.id = id
        self._session = session
        self._path = f"/v1/instances/{segment(id)}"

    def __repr__(self) -> str:
        return f"<windlass instance {self.id!r}>"

    async def state(self) -> State:
        """The instance as of its last save."""
        return read(STATE, await self._session.send(Request("GET", self._path)))

    async def wait(self, timeout: Duration | None = None) -> State:
        """Waits until it has ended or is suspended, also through a host's outage. Raises `WaitTimeout`."""
        return await self._wait_until(deadline_after(timeout))

    async def _wait_until(self, deadline: float) -> State:
        while True:
            request = Request("GET", self._path, hold_until=min(deadline, time.monotonic() + LONGEST_HOLD))
            # A URL that has never answered is more likely wrong than down.
            if self._session.has_reached_a_host:
                request.insist_until = deadline
            request.give_up_by = deadline
            state = read(STATE, await self._session.send(request))
            if is_settled(state):
                return state
            if time.monotonic() >= deadline:
                error = WaitTimeout(f"the instance `{self.id}` is still {state.status}")
                error.state = state
                raise error

    async def output(self, timeout: Duration | None = None) -> Any:
        """Waits for its output. Raises a `NoOutput` if it faults, is cancelled or is suspended."""
        return output_of(await self._wait_until(deadline_after(timeout)))

    async def send(self, type: str, data: object = None, **options: Unpack[EventOptions]) -> Receipt:
        """Puts an event into its inbox."""
        return await deliver(self._session, f"{self._path}/events", type, data, options)

    async def ask(
        self, type: str, data: object = None, *, timeout: Duration = 30, **options: Unpack[EventOptions]
    ) -> Any:
        """Sends an event, and returns the workflow's reply. A host waits for 5 minutes at most.

        Raises `RequestRefused`, `RequestNotTaken`, `RequestUnanswered` or `ReplyPending`.
        """
        request = event_request(f"{self._path}/requests", type, data, options)
        request.is_to_workflow = True
        request.hold_until = request.insist_until = deadline_after(timeout)
        answer = await self._session.send(request)
        if answer.status == 202:
            error = ReplyPending(f"the instance `{self.id}` has taken the request, and has not answered yet")
            error.event_id = options["event_id"]
            raise error
        return read(_REPLY, answer).reply

    async def query(self, name: str) -> Any:
        """The value of one of the workflow's queries, as of the last save."""
        return read(_VALUE, await self._session.send(Request("GET", f"{self._path}/queries/{segment(name)}")))

    async def history(self, *, full: bool = False) -> AsyncIterator[HistoryEntry]:
        """What it has done, oldest first. Large data is cut short unless `full`."""
        start = 0
        while True:
            target = f"{self._path}/history{query(**{'from': start}, full=full)}"
            page = read(_HISTORY, await self._session.send(Request("GET", target)))
            for entry in page.entries:
                yield entry
            start += len(page.entries)
            if start >= page.total or not page.entries:
                return

    async def cancel(self) -> None:
        """Stops it, and undoes what it has done. Like the other commands, this returns once it is stored."""
        await self._act("cancel")

    async def terminate(self) -> None:
        """Stops it, and undoes nothing."""
        await self._act("terminate")

    async def suspend(self) -> None:
        """Holds it until it is resumed."""
        await self._act("suspend")

    async def resume(self, *, latest: bool = False) -> None:
        """Lets it go on after a suspension or a fault; with `latest`, on the newest deployment's components."""
        await self._act("resume", query(latest=latest))

    async def purge(self) -> None:
        """Deletes it and its history, once it has ended."""
        await self._act("purge")

    async def migrate(self, *, map: Mapping[str, str | None] | None = None, dry_run: bool = False) -> Affected:
        """Moves it to the newest deployment. `map` gives tasks' new names, or None for one that is gone.

        If it does not fit, the result's `refused` says why.
        """
        return await self._act("migrate", query(map=task_map(map), dryRun=dry_run))

    async def _act(self, action: str, options: str = "") -> Affected:
        request = Request("POST", f"{self._path}/{action}{options}", is_repeatable=False)
        return read(_AFFECTED, await self._session.send(request))

    async def rerun(self, task: str, *, id: str | None = None, latest: bool = False) -> "AsyncInstance":
        """Starts a new instance at a top-level task of this one, which has ended."""
        options = query(**{"from": task}, id=str(uuid.uuid4()) if id is None else id, latest=latest)
        state = read(STATE, await self._session.send(Request("POST", f"{self._path}/rerun{options}")))
        return AsyncInstance(self._session, state.id)
