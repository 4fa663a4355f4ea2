"""Ends the round of code that polls, as with `sleep(0)`, since its steps can run only between rounds.

It may instead be work that will end by itself. So a timer lets it go on, and grows for as long as nothing else happens.
"""

from __future__ import annotations

import contextvars
from typing import TYPE_CHECKING

from . import _host
from ._loop import Timer
from ._stretch import CURRENT

if TYPE_CHECKING:
    from ._body import Body

_FIRST_SECONDS = 0.002
_GROWTH = 1.5
_LONGEST_SECONDS = 86400
_NOTICEABLE_SECONDS = 1
_ADVICE = "the workflow yields over and over while it has steps under way, so its pauses grow; await what it polls for"


class Pauses:
    def __init__(self, body: Body) -> None:
        self.body = body
        self.timer: Timer | None = None
        self.seconds = _FIRST_SECONDS

    def begin(self) -> None:
        context = contextvars.Context()
        context.run(CURRENT.set, next(iter(self.body.stretches.values())))
        self.timer = context.run(self.body.call_later, self.seconds, lambda: None)

    def end(self, timer: Timer) -> None:
        if timer.step in self.body.timers.open:
            self.seconds = _FIRST_SECONDS
        else:
            self._lengthen()
        timer.cancel()
        self.timer = None

    def _lengthen(self) -> None:
        longer = min(round(self.seconds * _GROWTH, 3), _LONGEST_SECONDS)
        if self.seconds < _NOTICEABLE_SECONDS <= longer:
            _host.get().log("warn", _ADVICE)
        self.seconds = longer
