"""An application's activities, and the two ways to offer them."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TypedDict, TypeVar, Unpack, overload

from ._activity import Activity
from ._errors import Error
from ._events import check_names
from ._host import Host
from ._http import Hosts, Trust, Urls, credentials
from ._units import Duration, duration_text, seconds
from ._worker import CAPACITY, GRACE, Worker, offer

F = TypeVar("F", bound=Callable[..., object])
File = str | os.PathLike[str]


class WorkerOptions(TypedDict, total=False):
    capacity: int
    """How many calls it runs at once."""
    grace: Duration
    """How long calls may go on when it stops."""
    silence: Duration
    """A host takes it for dead after this long without a report."""
    name: str
    tenant: str
    tls: Trust


class App:
    """The activities that this process offers to workflows."""

    def __init__(self) -> None:
        self._activities: dict[str, Activity] = {}
        self._is_offered = False

    @overload
    def activity(self, function: F, /, *, name: str | None = None) -> F: ...
    @overload
    def activity(
        self,
        /,
        *,
        name: str | None = None,
        timeout: Duration | str | None = None,
        concurrency: int | None = None,
        rate: str | None = None,
    ) -> Callable[[F], F]: ...
    def activity(
        self,
        function: F | None = None,
        /,
        *,
        name: str | None = None,
        timeout: Duration | str | None = None,
        concurrency: int | None = None,
        rate: str | None = None,
    ) -> F | Callable[[F], F]:
        """Offers a function, plain or async, of one argument or none. Its input is checked against the annotation.

        `timeout`, `concurrency` and `rate` (such as "10/s") are for an embedded host. Others read `[workers]`.
        """
        given = {
            "timeout": None if timeout is None else duration_text(timeout),
            "concurrency": concurrency,
            "rate": rate,
        }
        limits: dict[str, object] = {key: value for key, value in given.items() if value is not None}

        def add(function: F) -> F:
            if not callable(function):
                raise TypeError(f"an activity is a function; to name one, write `activity(name={function!r})`")
            offered = name or function.__name__
            if self._is_offered:
                raise Error(f"add the activity `{offered}` before `host`, `worker` or `work`")
            if offered in self._activities:
                raise ValueError(f"two activities are named `{offered}`")
            self._activities[offered] = Activity(offered, function, limits)
            return function

        return add if function is None else add(function)

    def _offered(self) -> list[Activity]:
        self._is_offered = True
        return list(self._activities.values())

    def host(
        self,
        store: File | None = None,
        workflows: File | Sequence[File] | None = None,
        *,
        components: Mapping[str, File] | None = None,
        config: File | None = None,
        listen: str | int | None = None,
        capacity: int = CAPACITY,
        grace: Duration = GRACE,
    ) -> Host:
        """A host of this application's own, to use in `with` or `async with`, or to `start` or `run`.

        `store` is a folder or a PostgreSQL URL. `listen` also serves the API and the console at that address. What is
        not given comes from `config`, which is `windlass.toml` by default, if there is one.
        """
        given = {
            "store": store,
            "workflows": [workflows] if isinstance(workflows, str | os.PathLike) else workflows,
            "components": components,
            "config": config,
            "listen": None if listen is None else str(listen),
        }
        settings: dict[str, object] = {key: value for key, value in given.items() if value is not None}
        return Host(self._offered(), settings, capacity, seconds(grace))

    def worker(self, url: Urls, token: str | None = None, **options: Unpack[WorkerOptions]) -> Worker:
        """A worker beside other code, to use in `with` or `async with`, or to `start`."""
        check_names(options, WorkerOptions)
        if not self._activities:
            raise ValueError("this application has no activity to offer; add one with `@app.activity`")
        return Worker(
            self._offered(),
            Hosts.at(url, options.get("tls")),
            credentials(token, options.get("tenant")),
            offer(options.get("name"), options.get("capacity", CAPACITY), seconds(options.get("silence", 10))),
            seconds(options.get("grace", GRACE)),
        )

    def work(self, url: Urls, token: str | None = None, **options: Unpack[WorkerOptions]) -> None:
        """Works for a host, or for one of several, until SIGTERM or SIGINT. Raises an `ApiError` if it is refused."""
        self.worker(url, token, **options).run()
