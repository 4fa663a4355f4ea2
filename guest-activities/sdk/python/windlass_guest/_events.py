"""Listening. An event that comes just as its listener is cancelled goes to the next one, and is not lost."""

from __future__ import annotations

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
    if not isinstance(wanted, dict):
        return value == wanted and isinstance(value, bool) == isinstance(wanted, bool)
    return isinstance(value, dict) and all(_has(value.get(name), member) for name, member in wanted.items())


class Listeners:
    def __init__(self, body: Body) -> None:
        self.body = body
        self.open: dict[Step, dict[str, Any]] = {}
        self.unread: list[dict[str, Any]] = []

    async def listen(self, command: dict[str, Any]) -> Any:
        if "where" in command:
            command["where"] = _json.loads(_json.dumps(command["where"]))
        for index, event in enumerate(self.unread):
            if selects(command, event):
                return self.unread.pop(index)
        step = self.body.open(command)
        self.open[step] = command
        try:
            return await self.body.outcome(step, self._give_back)
        finally:
            del self.open[step]

    def _give_back(self, news: dict[str, Any]) -> None:
        if news["is"] != "done":
            return
        for step, command in self.open.items():
            if not step.done() and selects(command, news["output"]):
                self.body.abandon(step, self._give_back)
                step.hear(news)
                return
        self.unread.append(news["output"])
