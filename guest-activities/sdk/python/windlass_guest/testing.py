"""Plays the host in ordinary unit tests: `Host` for activities, and `Run` for workflows.

with Host(databases={"shop": sqlite3.connect(":memory:")}) as host:
    assert host.run("count", {}) == 0
"""

import io
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from decimal import Decimal
from typing import Any, Self

from . import _activities, _host, _json, sql
from ._failure import Failure
from ._run import Crash, Run, Step
from .context import Call
from .http import Request, Response

__all__ = ["Crash", "Host", "Run", "Step"]

_SAVEPOINTS = {"open": ["SAVEPOINT s"], "release": ["RELEASE s"], "rollback": ["ROLLBACK TO s", "RELEASE s"]}


class _Download(io.BytesIO):
    def read(self, size: int | None = -1) -> bytes:
        return b"" if self.closed else super().read(size)


@dataclass
class Host:
    """Within its `with` block, the SDK talks to this object. As in the sandbox, nothing is granted by default.

    `functions` has the host functions, by name. `lines` and `progress` gather what is logged and published.
    """

    context: Call = field(default_factory=lambda: Call("default", "test", "test", "/do/0/test", 1, "test-key"))
    config: dict[str, str] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)
    databases: dict[str, sqlite3.Connection] = field(default_factory=dict)
    http: Callable[[Request], Response] | None = None
    lines: list[tuple[str, str]] = field(default_factory=list)
    functions: dict[str, Callable[[Any], object]] = field(default_factory=dict)
    progress: list[Any] = field(default_factory=list)

    def __enter__(self) -> Self:
        _host.current = self
        return self

    def __exit__(self, *_: object) -> None:
        _host.current = None

    def run(self, name: str, value: object = None) -> Any:
        """Runs an activity through JSON, with its input checked as in the sandbox."""
        return _json.loads(_activities.run(name, _json.dumps(value)))

    def call(self) -> dict[str, Any]:
        return asdict(self.context)

    def log(self, level: str, message: str) -> None:
        self.lines.append((level, message))

    def setting(self, key: str) -> str | None:
        return self.config.get(key)

    def secret(self, name: str) -> str:
        if name not in self.secrets:
            raise Failure.authorization(f"no secret `{name}`; grant it with `Host(secrets=…)`")
        return self.secrets[name]

    def call_function(self, name: str, input: str) -> str:
        if name not in self.functions:
            raise Failure.authorization(f"no host function `{name}`; grant it with `Host(functions=…)`")
        return _json.dumps(self.functions[name](_json.loads(input)))

    def publish(self, value: str) -> None:
        self.progress.append(_json.loads(value))

    def send(self, request: Request, upload: Iterator[bytes] | None) -> tuple[Response, _host.Download]:
        if self.http is None:
            raise Failure.authorization("denied; answer it with `Host(http=…)`")
        response = self.http(replace(request, body=b"".join(upload)) if upload else request)
        return response, _Download(response.body)

    def query(self, database: str, statement: str, values: Sequence[object]) -> tuple[list[str], list[Any]]:
        cursor = self._execute(database, statement, values)
        return [column[0] for column in cursor.description or ()], cursor.fetchall()

    def execute(self, database: str, statement: str, values: Sequence[object]) -> int:
        return max(0, self._execute(database, statement, values).rowcount)

    def batch(self, database: str, statement: str, rows: Sequence[Sequence[object]]) -> int:
        return sum(self.execute(database, statement, row) for row in rows)

    def savepoint(self, database: str, action: _host.SavepointAction) -> None:
        for statement in _SAVEPOINTS[action]:
            self._execute(database, statement, ())

    def _execute(self, database: str, statement: str, values: Sequence[object]) -> sqlite3.Cursor:
        if database not in self.databases:
            raise sql.Error("denied", f"no database `{database}`; grant it with `Host(databases=…)`")
        named = {
            str(position): str(value) if isinstance(value, Decimal | sql.Json) else value
            for position, value in enumerate(values, 1)
        }
        try:
            return self.databases[database].execute(statement, named)
        except sqlite3.Error as error:
            raise sql.Error(
                "constraint" if isinstance(error, sqlite3.IntegrityError) else "invalid", str(error)
            ) from None
