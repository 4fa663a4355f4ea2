"""Connections that block their thread."""

import contextlib
import select
import socket
import time
from collections.abc import Iterator

from ._fork import keep_from_children
from ._http import CONNECT_SECONDS, IDLE_CONNECTIONS, Answer, AnswerReader, Endpoint, NotSent

_READ_BYTES = 1 << 16


def _connect(endpoint: Endpoint) -> socket.socket:
    if isinstance(endpoint.address, str):
        with socket.socket(socket.AF_UNIX) as attempt:
            attempt.settimeout(CONNECT_SECONDS)
            attempt.connect(endpoint.address)
            return socket.socket(fileno=attempt.detach())
    connected = socket.create_connection(endpoint.address, CONNECT_SECONDS)
    connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return endpoint.tls.wrap_socket(connected, server_hostname=endpoint.address[0]) if endpoint.tls else connected


class Connection:
    """Each method raises OSError if the connection fails, or is silent for its timeout."""

    def __init__(self, endpoint: Endpoint) -> None:
        try:
            self._socket = _connect(endpoint)
        except OSError as error:
            raise NotSent(str(error)) from error
        keep_from_children(self._socket)
        self.endpoint = endpoint
        self.reader = AnswerReader()

    def send(self, request: bytes, timeout: float) -> int:
        """Returns the status of the answer."""
        self.reader.expect()
        if self._socket.gettimeout() != timeout:
            self._socket.settimeout(timeout)
        unsent = memoryview(request)
        # A host that refuses a request may close before it has read the body, and its answer says why.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            while unsent:
                unsent = unsent[self._socket.send(unsent) :]
        while not self.reader.status:
            self._receive()
        return self.reader.status

    def answer(self) -> Answer:
        while not self.reader.is_complete:
            self._receive()
        return self.reader.answer()

    def lines(self) -> Iterator[bytes]:
        """The body, a line at a time as it comes."""
        begun: list[bytes] = []
        while True:
            *ends, rest = self.reader.take_body().split(b"\n")
            for end in ends:
                yield b"".join([*begun, end])
                begun.clear()
            if rest:
                begun.append(rest)
            if self.reader.is_complete:
                return
            self._receive()

    def _receive(self) -> None:
        data = self._socket.recv(_READ_BYTES)
        if not data:
            raise ConnectionResetError("the host closed the connection")
        self.reader.feed(data)

    def is_still_open(self) -> bool:
        """An idle connection has something to read only if the other side has closed it."""
        if self._socket.fileno() < 0:
            return False
        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        return not poll.poll(0)

    def interrupt(self) -> None:
        """Ends a read that another thread is in."""
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        self._socket.close()


class BlockingTransport:
    """Has a connection for each request under way. Its coroutines never suspend, so they need no event loop."""

    def __init__(self) -> None:
        self._idle: list[Connection] = []

    def exchange_now(self, endpoint: Endpoint, request: bytes, timeout: float) -> Answer:
        connection = self._take(endpoint)
        try:
            connection.send(request, timeout)
            answer = connection.answer()
        except BaseException:
            connection.close()
            raise
        if connection.reader.is_reusable and len(self._idle) < IDLE_CONNECTIONS:
            self._idle.append(connection)
        else:
            connection.close()
        return answer

    def _take(self, endpoint: Endpoint) -> Connection:
        while connection := self._pop():
            if connection.endpoint is endpoint and connection.is_still_open():
                return connection
            connection.close()
        return Connection(endpoint)

    def _pop(self) -> Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    async def exchange(self, endpoint: Endpoint, request: bytes, timeout: float) -> Answer:
        return self.exchange_now(endpoint, request, timeout)

    async def pause(self, seconds: float) -> None:
        time.sleep(seconds)

    def close(self) -> None:
        while connection := self._pop():
            connection.close()

    def __del__(self) -> None:
        self.close()
