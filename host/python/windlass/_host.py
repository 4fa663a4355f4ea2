"""The embedded host: a child process that is kept running, and worked for."""

import asyncio
import os
import threading
import time
from collections.abc import Sequence

from . import _json
from ._activity import Activity
from ._asyncio_transport import AsyncioTransport
from ._binary import find_binary
from ._blocking_client import Client
from ._blocking_transport import BlockingTransport
from ._child import Child, Launch, logger
from ._client import PATIENCE, AsyncClient
from ._errors import Error, HostRefused
from ._http import Endpoint, Hosts
from ._lifetime import Lifetime
from ._session import Session
from ._worker import LONGEST_SILENCE, Worker, offer

_SHORTEST_PAUSE = 0.05
_LONGEST_PAUSE = 5.0
"""Between starts of a host that keeps failing. One that has run for this long is started again at once."""


def _endpoint(socket: str) -> Endpoint:
    return Endpoint("the embedded host", socket)


class Host(Lifetime):
    """A host that lives as long as this process wants it. `App.host` makes one.

    `with` gives a `Client`. `async with` gives an `AsyncClient`, and runs async activities on that event loop.
    """

    def __init__(self, activities: Sequence[Activity], settings: dict[str, object], capacity: int, grace: float):
        super().__init__()
        self._settings = {**settings, "activities": {activity.name: activity.limits for activity in activities}}
        self._hosts = Hosts([_endpoint("")])
        self._hosts.is_gone = True
        # The socket shows at once when this process dies, so it may hold the interpreter for as long as it likes.
        own_offer = offer(None, capacity, LONGEST_SILENCE)
        self._worker = Worker(activities, self._hosts, "", own_offer, grace) if activities else None
        self._child: Child | None = None
        self._child_lock = threading.Lock()
        self._is_closing = threading.Event()
        self.client = Client._on(Session(self._hosts, BlockingTransport(), None, None, PATIENCE))
        self.async_client = AsyncClient._on(Session(self._hosts, AsyncioTransport(), None, None, PATIENCE))

    @property
    def pid(self) -> int:
        """The process id of the child, which changes if that is started again."""
        if self._child is None:
            raise Error("the host has not been started")
        return self._child.pid

    def start(self) -> Client:
        """Returns when the host is ready, or raises `HostRefused`. It is stopped when the interpreter exits."""
        self._start()
        return self.client

    def _open(self, loop: asyncio.AbstractEventLoop | None) -> None:
        launch = Launch(find_binary(), os.getcwd(), dict(os.environ), _json.dumps(self._settings))
        child = self._child = Child(launch)
        try:
            self._hosts.replace([_endpoint(child.socket())])
        except BaseException:
            child.stop()
            raise
        self._hosts.is_gone = False
        threading.Thread(target=self._supervise, args=[launch, child], name="windlass-host", daemon=True).start()
        if self._worker:
            self._worker._open(loop)

    def _supervise(self, launch: Launch, child: Child) -> None:
        pause = 0.0
        while True:
            began = time.monotonic()
            cause = HostRefused(child.wait())
            if time.monotonic() - began > _LONGEST_PAUSE:
                pause = 0.0
            while True:
                if self._is_closing.is_set():
                    return
                logger.error("the host is started again: %s", cause)
                self._is_closing.wait(pause)
                pause = min(max(2 * pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)
                try:
                    child = self._start_again(launch)
                    break
                except HostRefused as refusal:
                    cause = refusal

    def _start_again(self, launch: Launch) -> Child:
        with self._child_lock:
            if self._is_closing.is_set():
                raise HostRefused([])
            child = self._child = Child(launch)
        self._hosts.replace([_endpoint(child.socket())])
        return child

    def _close(self) -> None:
        try:
            if self._worker:
                self._worker._close()
        finally:
            self._hosts.is_gone = True
            with self._child_lock:
                self._is_closing.set()
            if self._child:
                self._child.stop()
            self.client.close()

    def __enter__(self) -> Client:
        return self.start()

    async def __aenter__(self) -> AsyncClient:
        await self._start_on_this_loop()
        return self.async_client

    async def __aexit__(self, *exception: object) -> None:
        await super().__aexit__(*exception)
        await self.async_client.close()
