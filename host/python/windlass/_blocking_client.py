"""The client for code that is not async.

Each method is the async client's. On a blocking transport its coroutine never suspends, so it needs no event loop.
"""

import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from ._blocking_transport import BlockingTransport
from ._client import PATIENCE, AsyncClient
from ._http import Hosts, Trust, Urls
from ._instance import AsyncInstance
from ._session import Session
from ._units import Duration, seconds

P = ParamSpec("P")
R = TypeVar("R")


def _finish(work: Awaitable[R]) -> R:
    try:
        next(work.__await__())
    except StopIteration as end:
        result: R = end.value
        return result
    raise AssertionError("a blocking transport has suspended")


def _blocking(method: Callable[Concatenate[Any, P], Awaitable[R]]) -> Callable[Concatenate[Any, P], R]:
    @functools.wraps(method, assigned=("__name__", "__doc__"))
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return _finish(method(self._inner, *args, **kwargs))

    return call


def _starting(
    method: Callable[Concatenate[Any, P], Awaitable[AsyncInstance]],
) -> Callable[Concatenate[Any, P], "Instance"]:
    @functools.wraps(method, assigned=("__name__", "__doc__"))
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> "Instance":
        return Instance(_finish(method(self._inner, *args, **kwargs)))

    return call


def _iterating(method: Callable[Concatenate[Any, P], AsyncIterator[R]]) -> Callable[Concatenate[Any, P], Iterator[R]]:
    @functools.wraps(method, assigned=("__name__", "__doc__"))
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Iterator[R]:
        items = method(self._inner, *args, **kwargs)
        while True:
            try:
                item = _finish(anext(items))
            except StopAsyncIteration:
                return
            yield item

    return call


class Instance:
    """A handle, which a client's `start` and `instance` give. An id means its newest run."""

    def __init__(self, inner: AsyncInstance) -> None:
        self.id = inner.id
        self._inner = inner

    def __repr__(self) -> str:
        return repr(self._inner)

    state = _blocking(AsyncInstance.state)
    wait = _blocking(AsyncInstance.wait)
    output = _blocking(AsyncInstance.output)
    send = _blocking(AsyncInstance.send)
    ask = _blocking(AsyncInstance.ask)
    query = _blocking(AsyncInstance.query)
    history = _iterating(AsyncInstance.history)
    cancel = _blocking(AsyncInstance.cancel)
    terminate = _blocking(AsyncInstance.terminate)
    suspend = _blocking(AsyncInstance.suspend)
    resume = _blocking(AsyncInstance.resume)
    purge = _blocking(AsyncInstance.purge)
    migrate = _blocking(AsyncInstance.migrate)
    rerun = _starting(AsyncInstance.rerun)


class Client:
    """Starts, talks to and operates instances. Threads and forked processes can share one.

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
        session = Session(Hosts.at(url, tls), BlockingTransport(), token, tenant, seconds(patience))
        self._inner = AsyncClient._on(session)

    @classmethod
    def _on(cls, session: Session) -> Self:
        client = cls.__new__(cls)
        client._inner = AsyncClient._on(session)
        return client

    def for_tenant(self, tenant: str) -> Self:
        """A client for another tenant, on the same connections."""
        return self._on(self._inner._session.for_tenant(tenant))

    def instance(self, id: str) -> Instance:
        """A handle on an instance. It asks the host nothing."""
        return Instance(self._inner.instance(id))

    start = _starting(AsyncClient.start)
    run = _blocking(AsyncClient.run)
    send_or_start = _blocking(AsyncClient.send_or_start)
    broadcast = _blocking(AsyncClient.broadcast)
    list = _iterating(AsyncClient.list)
    act = _blocking(AsyncClient.act)
    close = _blocking(AsyncClient.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()
