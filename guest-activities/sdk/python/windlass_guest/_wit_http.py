"""Sends a request through `wasi:http`."""

from collections.abc import Iterator
from contextlib import ExitStack
from urllib.parse import urlsplit

from componentize_py_types import Err, Ok
from wit_world.imports import outgoing_handler, streams, types

import windlass_native

from ._failure import Failure
from ._text import well_formed
from ._wit_errors import payload
from .http import Request, Response

_READ_BYTES = 64 * 1024
_METHODS: dict[str, types.Method] = {
    name: getattr(types, f"Method_{name.title()}")()
    for name in ("GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "PATCH")
}
_SCHEMES: dict[str, types.Scheme] = {"http": types.Scheme_Http(), "https": types.Scheme_Https()}


class Download:
    """A reply's body. It closes itself at its end."""

    def __init__(self, incoming: types.IncomingResponse) -> None:
        self._body = incoming.consume()
        self._stream = self._body.stream()
        self._is_open = True
        # Kept, so that a second read does not take a broken body for a whole one.
        self._error: types.ErrorCode | None = None

    def read(self) -> bytes:
        try:
            while self._is_open:
                if chunk := self._stream.blocking_read(_READ_BYTES):
                    return chunk
        except Err as end:
            cause = payload(end)
            if isinstance(cause, streams.StreamError_LastOperationFailed):
                self._error = types.http_error_code(cause.value) or types.ErrorCode_HttpResponseIncomplete()
            self.close()
        if self._error is not None:
            raise _failure(self._error)
        return b""

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            # The stream is closed before its parent.
            with self._body, self._stream:
                pass

    __del__ = close


def send(request: Request, upload: Iterator[bytes] | None) -> tuple[Response, Download]:
    outgoing = _head(request, is_streamed=upload is not None)
    body = outgoing.body()
    try:
        reply = outgoing_handler.handle(outgoing, None)
    except Err as error:
        raise _failure(payload(error)) from None
    with reply:
        _upload(body, upload or iter([request.body]))
        with reply.subscribe() as ready:
            ready.block()
        outcome = reply.get()
    assert isinstance(outcome, Ok), "the reply is ready and taken once"
    if isinstance(outcome.value, Err):
        raise _failure(outcome.value.value)
    with outcome.value.value as incoming:
        return Response(incoming.status(), b"", _headers(incoming)), Download(incoming)


def _head(request: Request, is_streamed: bool) -> types.OutgoingRequest:
    try:
        url = urlsplit(request.url)
    except ValueError as error:
        raise Failure.validation(f"the URL is malformed: {error}") from None
    if url.scheme not in _SCHEMES:
        raise Failure.validation("the URL must start with http:// or https://")

    sized = not is_streamed and (request.body or request.method in ("POST", "PUT", "PATCH"))
    fields = types.Fields()
    for name, value in (request.headers | ({"content-length": str(len(request.body))} if sized else {})).items():
        try:
            fields.append(well_formed(name), well_formed(str(value)).encode())
        except Err as error:
            cause = type(payload(error)).__name__.removeprefix("HeaderError_")
            raise Failure.validation(f"header `{name}` cannot be sent: {cause}") from None

    outgoing = types.OutgoingRequest(fields)
    try:
        outgoing.set_method(_METHODS.get(request.method) or types.Method_Other(well_formed(request.method)))
        outgoing.set_scheme(_SCHEMES[url.scheme])
        outgoing.set_authority(url.netloc)
        outgoing.set_path_with_query((url.path or "/") + (f"?{url.query}" if url.query else ""))
    except Err as error:
        payload(error)
        raise Failure.validation("the method or the URL is malformed") from None
    return outgoing


def _upload(body: types.OutgoingBody, chunks: Iterator[bytes]) -> None:
    """A refusal or an early answer cuts the upload short, and then the reply says why."""
    with ExitStack() as unfinished:
        unfinished.enter_context(body)
        with body.write() as stream:
            if not all(_write(stream, chunk) for chunk in chunks):
                return
        unfinished.pop_all()
    try:
        types.OutgoingBody.finish(body, None)
    except Err as error:
        payload(error)


def _write(stream: streams.OutputStream, content: bytes) -> bool:
    """Returns whether the stream is still open."""
    handle: int = vars(stream)["handle"]
    start = 0
    while start < len(content):
        with stream.subscribe() as ready:
            ready.block()
        try:
            room = stream.check_write()
        except Err as error:
            payload(error)
            return False
        if not windlass_native.write(handle, content[start : start + room]):
            return False
        start += room
    return True


def _headers(incoming: types.IncomingResponse) -> dict[str, str]:
    headers: dict[str, str] = {}
    with incoming.headers() as fields:
        for name, value in fields.entries():
            key, text = name.lower(), value.decode(errors="replace")
            headers[key] = f"{headers[key]}, {text}" if key in headers else text
    return headers


def _failure(code: types.ErrorCode) -> Failure:
    match code:
        case types.ErrorCode_HttpRequestDenied():
            return Failure.authorization("denied; is the origin in this component's `allow-http`?")
        case types.ErrorCode_DestinationIpProhibited():
            return Failure.authorization("denied: the host's address is not allowed")
        case types.ErrorCode_HttpRequestUriInvalid():
            return Failure.validation("the URL is malformed")
        case types.ErrorCode_HttpRequestBodySize() | types.ErrorCode_HttpResponseBodySize():
            return Failure.communication(413, "the body is larger than the host allows")
        case types.ErrorCode_InternalError(str(message)):
            return Failure.communication(500, message)
    return Failure.communication(500, repr(code).removeprefix("ErrorCode_").removesuffix("()"))
