"""Sends a request through `wasi:http`."""

from urllib.parse import urlsplit

from componentize_py_types import Err, Ok
from wit_world.imports import outgoing_handler, streams, types

from ._failure import Failure
from ._text import well_formed
from ._wit_errors import payload
from .http import Request, Response

_WRITE_BYTES = 4096  # The most that `blocking-write-and-flush` takes at once.
_READ_BYTES = 64 * 1024
_METHODS: dict[str, types.Method] = {
    name: getattr(types, f"Method_{name.title()}")()
    for name in ("GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "PATCH")
}
_SCHEMES: dict[str, types.Scheme] = {"http": types.Scheme_Http(), "https": types.Scheme_Https()}


def send(request: Request) -> Response:
    outgoing = _head(request)
    body = outgoing.body()
    try:
        reply = outgoing_handler.handle(outgoing, None)
    except Err as error:
        raise _failure(payload(error)) from None
    with reply:
        _upload(body, request.body)
        with reply.subscribe() as ready:
            ready.block()
        outcome = reply.get()
    assert isinstance(outcome, Ok), "the reply is ready and taken once"
    if isinstance(outcome.value, Err):
        raise _failure(outcome.value.value)
    with outcome.value.value as incoming:
        return _download(incoming)


def _head(request: Request) -> types.OutgoingRequest:
    try:
        url = urlsplit(request.url)
    except ValueError as error:
        raise Failure.validation(f"the URL is malformed: {error}") from None
    if url.scheme not in _SCHEMES:
        raise Failure.validation("the URL must start with http:// or https://")

    sized = request.body or request.method in ("POST", "PUT", "PATCH")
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


def _upload(body: types.OutgoingBody, content: bytes) -> None:
    # A refusal or an early answer cuts the upload short, and then the reply says why.
    with body.write() as stream:
        try:
            for start in range(0, len(content), _WRITE_BYTES):
                stream.blocking_write_and_flush(content[start : start + _WRITE_BYTES])
        except Err as error:
            payload(error)
    try:
        types.OutgoingBody.finish(body, None)
    except Err as error:
        payload(error)


def _download(incoming: types.IncomingResponse) -> Response:
    headers: dict[str, str] = {}
    with incoming.headers() as fields:
        for name, value in fields.entries():
            key, text = name.lower(), value.decode(errors="replace")
            headers[key] = f"{headers[key]}, {text}" if key in headers else text

    content = bytearray()
    with incoming.consume() as body, body.stream() as stream:
        try:
            while True:
                content += stream.blocking_read(_READ_BYTES)
        except Err as end:
            cause = payload(end)
            if isinstance(cause, streams.StreamError_LastOperationFailed):
                code = types.http_error_code(cause.value)
                raise _failure(code or types.ErrorCode_HttpResponseIncomplete()) from None
    return Response(incoming.status(), bytes(content), headers)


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
