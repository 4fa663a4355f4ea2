"""Connections on an event loop."""

import asyncio
import typing

from ._http import CONNECT_SECONDS, IDLE_CONNECTIONS, Answer, AnswerReader, Endpoint, NotSent


class _Connection(asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(self, endpoint: Endpoint, loop: asyncio.AbstractEventLoop) -> None:
        self.endpoint = endpoint
        self.loop = loop
        self.reader = AnswerReader()
        self._waiter: asyncio.Future[Answer] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = typing.cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self._waiter is None or self._waiter.done():
            self.close()
            return
        try:
            self.reader.feed(data)
        except OSError as error:
            self._fail(error)
            return
        if self.reader.is_complete:
            self._waiter.set_result(self.reader.answer())

    def connection_lost(self, exc: Exception | None) -> None:
        self._fail(ConnectionResetError(str(exc or "the host closed the connection")))

    def _fail(self, error: OSError) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_exception(error)

    def _time_out(self) -> None:
        self._fail(TimeoutError("timed out"))

    async def exchange(self, request: bytes, timeout: float) -> Answer:
        self.reader.expect()
        self._waiter = self.loop.create_future()
        timer = self.loop.call_later(timeout, self._time_out)
        try:
            self._transport.write(request)
            return await self._waiter
        finally:
            timer.cancel()
            self._waiter = None

    def is_still_open(self) -> bool:
        return not self._transport.is_closing()

    def close(self) -> None:
        self._transport.abort()


async def _connect(endpoint: Endpoint, loop: asyncio.AbstractEventLoop) -> _Connection:
    connection = _Connection(endpoint, loop)
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            if isinstance(endpoint.address, str):
                await loop.create_unix_connection(lambda: connection, endpoint.address)
            else:
                await loop.create_connection(lambda: connection, *endpoint.address, ssl=endpoint.tls)
    except OSError as error:
        raise NotSent(str(error) or "timed out") from error
    return connection


class AsyncioTransport:
    """Has a connection for each request under way, and keeps idle ones for the loop that made them."""

    def __init__(self) -> None:
        self._idle: dict[asyncio.AbstractEventLoop, list[_Connection]] = {}

    async def exchange(self, endpoint: Endpoint, request: bytes, timeout: float) -> Answer:
        loop = asyncio.get_running_loop()
        idle = self._idle_on(loop)
        connection = _take(idle, endpoint) or await _connect(endpoint, loop)
        try:
            answer = await connection.exchange(request, timeout)
        except BaseException:
            connection.close()
            raise
        if connection.reader.is_reusable and len(idle) < IDLE_CONNECTIONS:
            idle.append(connection)
        else:
            connection.close()
        return answer

    def _idle_on(self, loop: asyncio.AbstractEventLoop) -> list[_Connection]:
        if loop not in self._idle:
            living = {other: idle for other, idle in self._idle.copy().items() if not other.is_closed()}
            self._idle = {**living, loop: []}
        return self._idle.setdefault(loop, [])

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def close(self) -> None:
        for connection in self._idle.pop(asyncio.get_running_loop(), []):
            connection.close()


def _take(idle: list[_Connection], endpoint: Endpoint) -> _Connection | None:
    while idle:
        connection = idle.pop()
        if connection.endpoint is endpoint and connection.is_still_open():
            return connection
        connection.close()
    return None
