"""SQL on the granted databases. A call is one transaction, and its writes happen exactly once."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from . import _host, _json, _numbers
from ._failure import Failure
from ._text import well_formed


class Error(Failure):
    """A statement failed. `kind` is `denied`, `invalid`, `constraint`, `too-large` or, if transient, `unavailable`."""

    def __init__(self, kind: str, message: str) -> None:
        if kind == "denied":
            like = Failure.authorization(message)
        elif kind == "unavailable":
            like = Failure.communication(503, message)
        else:
            like = Failure(message, status={"constraint": 409, "too-large": 413}.get(kind, 500), permanent=True)
        super().__init__(message, type=like.type, status=like.status, permanent=like.permanent)
        self.kind = kind


@dataclass(frozen=True)
class Json:
    """Binds a value as JSON. Lists and dicts need no wrapping."""

    value: object

    def __str__(self) -> str:
        return _json.dumps(self.value)


@dataclass(frozen=True)
class Database:
    """A granted database. Parameters are written `$1`, `$2` … in SQLite and PostgreSQL alike."""

    name: str

    def query(self, statement: str, *parameters: object) -> list[dict[str, Any]]:
        """Runs a statement and returns its rows, by column name."""
        columns, rows = _host.for_sql().query(self.name, statement, _bind(parameters))
        if repeated := [column for column in columns if columns.count(column) > 1]:
            raise Error("invalid", f"two columns are named `{repeated[0]}`; rename one with AS")
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def query_one(self, statement: str, *parameters: object) -> dict[str, Any]:
        """Runs a statement that returns exactly one row."""
        rows = self.query(statement, *parameters)
        if len(rows) != 1:
            raise Error("invalid", f"expected one row, got {len(rows)}: {statement}")
        return rows[0]

    def execute(self, statement: str, *parameters: object) -> int:
        """Runs a statement and returns the number of rows that it changed."""
        return _host.for_sql().execute(self.name, statement, _bind(parameters))

    def batch(self, statement: str, rows: Iterable[Sequence[object]]) -> int:
        """Runs a statement once for each row of parameters, and returns the number of rows changed in all."""
        return _host.for_sql().batch(self.name, statement, [_bind(row) for row in rows])

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """If the `with` block raises, its writes are undone and the call can go on."""
        _host.for_sql().savepoint(self.name, "open")
        try:
            yield
        except BaseException:
            _host.for_sql().savepoint(self.name, "rollback")
            raise
        _host.for_sql().savepoint(self.name, "release")


def _bind(parameters: Sequence[object]) -> list[object]:
    if isinstance(parameters, str | bytes):
        raise Error("invalid", "a row of parameters must be a list or tuple, not text")
    return [_value(parameter, position) for position, parameter in enumerate(parameters, 1)]


def _value(parameter: object, position: int) -> object:
    """Narrows a parameter to None, bool, a 64-bit int, float, str, bytes, Decimal or Json."""
    match parameter:
        case Enum():
            return _value(parameter.value, position)
        case int() if not -(2**63) <= parameter < 2**63:
            return Decimal(parameter)
        case float():
            return _numbers.exact(parameter)
        case str():
            return well_formed(parameter)
        case None | int() | bytes() | Decimal() | Json():
            return parameter
        case bytearray():
            return bytes(parameter)
        case date() | time():
            return parameter.isoformat()
        case UUID():
            return str(parameter)
        case list() | dict():
            return Json(parameter)
    raise Error("invalid", f"parameter ${position} has type {type(parameter).__name__}, which SQL cannot hold")
