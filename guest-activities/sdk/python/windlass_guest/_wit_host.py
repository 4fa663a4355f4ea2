"""The real host, through the generated bindings."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any, TypeVar

from componentize_py_types import Err
from wit_world.imports import config, context, host, log, progress
from wit_world.imports import sql as wit

from . import _json, _wit_http, sql
from ._failure import Failure
from ._host import Download, SavepointAction
from ._text import well_formed
from ._wit_errors import payload
from .http import Request, Response

T = TypeVar("T")

_SAVEPOINTS = {"open": wit.savepoint, "release": wit.release_savepoint, "rollback": wit.rollback_savepoint}


def printable(text: object) -> str:
    """A lone surrogate would trap on its way to the host."""
    return well_formed(str(text))


class WitHost:
    def call(self) -> dict[str, Any]:
        return vars(context.current())

    def log(self, level: str, message: str) -> None:
        log.write(log.Level[level.upper()], printable(message))

    def setting(self, key: str) -> str | None:
        return config.get(printable(key))

    def secret(self, name: str) -> str:
        try:
            return config.secret(printable(name))
        except Err as refusal:
            raise Failure.authorization(payload(refusal)) from None

    def call_function(self, name: str, input: str) -> str:
        try:
            return host.call(printable(name), input)
        except Err as error:
            cause = payload(error)
        wait = None if cause.retry_after_ms is None else cause.retry_after_ms / 1000
        raise Failure(cause.detail, type=cause.type, status=cause.status, permanent=cause.permanent, retry_after=wait)

    def publish(self, value: str) -> None:
        progress.publish(value)

    def send(self, request: Request, upload: Iterator[bytes] | None) -> tuple[Response, Download]:
        return _wit_http.send(request, upload)

    def query(self, database: str, statement: str, values: Sequence[object]) -> tuple[list[str], list[Any]]:
        result = _sql(wit.query, well_formed(database), well_formed(statement), list(map(_lower, values)))
        return result.columns, [list(map(_lift, row)) for row in result.rows]

    def execute(self, database: str, statement: str, values: Sequence[object]) -> int:
        return _sql(wit.execute, well_formed(database), well_formed(statement), list(map(_lower, values)))

    def batch(self, database: str, statement: str, rows: Sequence[Sequence[object]]) -> int:
        return _sql(wit.batch, well_formed(database), well_formed(statement), [list(map(_lower, row)) for row in rows])

    def savepoint(self, database: str, action: SavepointAction) -> None:
        _sql(_SAVEPOINTS[action], well_formed(database))


def _sql(function: Callable[..., T], *arguments: object) -> T:
    try:
        return function(*arguments)
    except Err as error:
        cause = payload(error)
        raise sql.Error(cause.kind.name.lower().replace("_", "-"), cause.message) from None


def _lower(value: object) -> wit.Value:
    match value:
        case None:
            return wit.Value_Null()
        case bool():
            return wit.Value_Boolean(value)
        case int():
            return wit.Value_Integer(value)
        case float():
            return wit.Value_Real(value)
        case bytes():
            return wit.Value_Blob(value)
        case Decimal():
            return wit.Value_Decimal(f"{value:f}")
        case sql.Json():
            return wit.Value_Json(str(value))
    return wit.Value_Text(str(value))


def _lift(value: wit.Value) -> object:
    match value:
        case wit.Value_Null():
            return None
        case wit.Value_Decimal(digits):
            return Decimal(digits)
        case wit.Value_Json(text):
            return _json.loads(text)
    return value.value
