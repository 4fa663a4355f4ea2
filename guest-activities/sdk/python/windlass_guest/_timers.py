"""asyncio's timers, as `sleep` steps."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._loop import Timer

if TYPE_CHECKING:
    from ._body import Body
    from ._stretch import Stretch


class Timers:
    def __init__(self, body: Body) -> None:
        self.body = body
        # They become steps at the end of the round, so one that is cancelled before that costs nothing.
        self.new: list[tuple[Timer, Stretch]] = []
        self.due: list[Timer] = []
        self.open: dict[int, Timer] = {}

    def add(self, timer: Timer, stretch: Stretch) -> None:
        if timer.delay > 0:
            self.new.append((timer, stretch))
        else:
            self.due.append(timer)

    def cancel(self, timer: Timer) -> None:
        if timer.step is not None and self.open.pop(timer.step, None) is not None:
            self.body.tell({"do": "cancel", "step": timer.step})

    def hear(self, news: dict[str, Any]) -> None:
        timer = self.open.pop(news["step"])
        if news["is"] != "cancelled":
            self.due.append(timer)
            return
        # It was set in a block that has ended, as by moving the deadline of a timeout around that block.
        timer.delay = round(timer.when() - self.body.time(), 3)
        self.add(timer, self.body.main)

    def release_due(self) -> None:
        self.body.ready.extend(sorted(self.due))
        self.due.clear()

    def open_new(self) -> None:
        for timer, asker in self.new:
            stretch = self.body.main if asker.has_ended else asker
            if not timer.cancelled() and not stretch.has_ended:
                timer.step = self.body.ask({"do": "sleep", "input": timer.delay}, stretch)
                self.open[timer.step] = timer
        self.new.clear()
