"""Listening. An event that comes just as its listener is cancelled goes to the next one, and is not lost.

What no code has read when the workflow restarts or ends is given to the host.
"""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

from . import _json

if TYPE_CHECKING:
    from ._body import Body, Step


def selects(listen: dict[str, Any], event: dict[str, Any]) -> bool:
    return (
        event.get("type") == listen["name"]
        and listen.get("subject") in (None, event.get("subject"))
        and ("where" not in listen or _has(event.get("data"), listen["where"]))
    )


def _has(value: object, wanted: object) -> bool:
    """The host's rule: an object may have further members, unless it is in a list."""
    if isinstance(value, dict) and isinstance(wanted, dict):
        return all(name in value and _has(value[name], member) for name, member in wanted.items())
    return _equals(value, wanted)


def _equals(value: object, wanted: object) -> bool:
    """As JSON, in which `true` is not 1."""
    if isinstance(value, dict) and isinstance(wanted, dict):
        return value.keys() == wanted.keys() and all(_equals(value[name], wanted[name]) for name in wanted)
    if isinstance(value, list) and isinstance(wanted, list):
        return len(value) == len(wanted) and all(map(_equals, value, wanted))
    return value == wanted and isinstance(value, bool) == isinstance(wanted, bool)


class Listeners:
    def __init__(self, body: Body) -> None:
        self.body = body
        self.open: dict[Step, dict[str, Any]] = {}
        self.unread: list[dict[str, Any]] = []
        # Whether `end_round` has anything to do.
        self.has_work = False
        self.is_last_round = False

    async def listen(self, command: dict[str, Any]) -> Any:
        if "where" in command:
            command["where"] = _json.loads(_json.dumps(command["where"]))
        for index, event in enumerate(self.unread):
            if selects(command, event):
                return self.unread.pop(index)
        step = self.body.open(command)
        self.open[step] = command
        was_running = not self.body.main.root.done()
        try:
            event = await self.body.outcome(step, self._give_back)
        finally:
            del self.open[step]
        if was_running and self._is_left_over():
            self._give_back({"is": "done", "output": event})
            await self.body.create_future()  # Until the task is cancelled.
        return event

    def _is_left_over(self) -> bool:
        """Whether the workflow's function has ended, and the running task is about to be cancelled for that."""
        main = self.body.main
        if not main.root.done():
            return False
        task = asyncio.current_task()
        return task is not None and task in main.branches and not task.cancelling()

    def _give_back(self, news: dict[str, Any]) -> None:
        if news["is"] != "done":
            return
        for step, command in self.open.items():
            if not step.done() and selects(command, news["output"]):
                self.body.abandon(step, self._give_back)
                step.hear(news)
                return
        self.unread.append(news["output"])
        self.has_work = True

    def note_end_of_workflow(self) -> None:
        self.is_last_round = True
        self.has_work = True

    def end_round(self, all_news: list[dict[str, Any]]) -> None:
        """Events are given back in the order of the cancels, so this restores that in which they came."""
        places = {id(news.get("output")): place for place, news in enumerate(all_news)}
        self.unread.sort(key=lambda event: places.get(id(event), -1))
        if self.is_last_round:
            for event in self.unread:
                self.body.tell({"do": "unread", "input": event})
            self.unread.clear()
        self.is_last_round = False
        self.has_work = False
