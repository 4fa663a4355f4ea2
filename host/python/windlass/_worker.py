"""A process's offer of its activities to a host."""

import asyncio
import os
import socket
from collections.abc import Sequence
from typing import Self

from ._activity import Activity
from ._errors import ApiError
from ._http import Hosts
from ._lifetime import Lifetime
from ._link import Link, Offer, logger
from ._reports import Reports
from ._runner import Runner

CAPACITY = 64
GRACE = 5.0
LONGEST_SILENCE = 600.0

_FIRST_TRY_SECONDS = 3.0
_FLUSH_SECONDS = 3.0


def offer(name: str | None, capacity: int, silence: float) -> Offer:
    if not 1 <= capacity <= 10_000:
        raise ValueError(f"`capacity` is from 1 to 10,000, not {capacity}")
    if not 1 <= silence <= LONGEST_SILENCE:
        raise ValueError(f"`silence` is from 1 s to 10 minutes, not {silence} s")
    return Offer(name or f"{socket.gethostname()}:{os.getpid()}", capacity, silence)


class Worker(Lifetime):
    """Runs an application's activities for a host, in the background. `App.worker` makes one.

    With `async with`, async activities run on that event loop.
    """

    def __init__(self, activities: Sequence[Activity], hosts: Hosts, credentials: str, offer: Offer, grace: float):
        super().__init__()
        reports = Reports()
        self._runner = Runner(activities, reports)
        self._link = Link(hosts, credentials, offer, self._runner, reports, self._give_up)
        self._grace = grace
        self.refusal: ApiError | None = None
        """Why it has given up, if a host has refused its token or its offer."""

    def start(self) -> Self:
        """Raises an `ApiError` if its first try is refused. It is stopped when the interpreter exits, if not before."""
        self._start()
        return self

    def _start(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        super()._start(loop)
        self._link.await_first_try(_FIRST_TRY_SECONDS)
        if self.refusal:
            self.stop()
            raise self.refusal

    def _open(self, loop: asyncio.AbstractEventLoop | None) -> None:
        self._runner.loop = loop
        self._link.open()

    def _close(self) -> None:
        try:
            self._link.leave()
            self._runner.wind_down(self._grace)
            self._link.flush(_FLUSH_SECONDS)
        finally:
            self._link.close()
            self._runner.close()

    def _give_up(self, refusal: ApiError) -> None:
        logger.error("the host has refused this worker: %s", refusal)
        self.refusal = refusal
        self._runner.close()
        self._ends.put(refusal)

    def __enter__(self) -> Self:
        return self.start()

    async def __aenter__(self) -> Self:
        await self._start_on_this_loop()
        return self
