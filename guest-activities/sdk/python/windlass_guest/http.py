"""HTTP requests to the granted origins."""

import re
import string
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from email.utils import mktime_tz, parsedate_tz
from io import IOBase
from typing import Any, Self, TypedDict, Unpack
from urllib.parse import quote

from . import _form, _host, _json, _text, context
from ._failure import COMMUNICATION, Failure
from ._form import File

__all__ = ["File", "Incoming", "Options", "Request", "Response", "get", "post", "request", "stream"]

_EXCERPT_BYTES = 500
_WHOLE_BYTES = 16 * 1024 * 1024
_CHUNK_BYTES = 64 * 1024
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "TRACE")
_KEPT_IN_URL = string.punctuation.translate(dict.fromkeys(b'"<>`{}'))

_Upload = File | bytes | str | tuple[str, bytes | str] | tuple[str, bytes | str, str]


class Options(TypedDict, total=False):
    """What a request may carry. `idempotent` sends the call's key as `Idempotency-Key`.

    `query` and `form` may nest, as in `metadata[order]=7`. With `files`, the form is sent as multipart.
    A `body` that is a generator or an open file is sent as it is read. Set `Content-Length` if it is known.
    """

    query: Mapping[str, object]
    headers: Mapping[str, str]
    body: str | bytes | Iterator[str] | Iterator[bytes]
    json: object
    form: Mapping[str, object]
    files: Mapping[str, _Upload | list[_Upload]]
    idempotent: bool


@dataclass(frozen=True)
class Request:
    """A request as it is sent. Header names are in lower case."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True)
class Response:
    """A reply, read to its end. Header names are in lower case."""

    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    _request: str = ""
    _method: str = "GET"

    @property
    def text(self) -> str:
        """The body in its declared charset, or else UTF-8, with U+FFFD for bytes that do not fit."""
        return self._decode(self.body)

    def json(self) -> Any:
        """The body as JSON. If it is not, the failure is permanent for a request that has had its effect."""
        try:
            return _json.loads(self.text)
        except (ValueError, RecursionError) as error:
            detail = f"{self._request}: unexpected reply: {error}"
        has_had_effect = self._is_success() and self._method not in _SAFE_METHODS
        raise Failure(detail, type=COMMUNICATION, permanent=has_had_effect)

    def raise_for_status(self) -> "Response":
        """Passes a 2xx reply on. Any other raises a communication failure that honours `Retry-After`."""
        if self._is_success():
            return self
        detail = f"{self._request} answered {self.status} {self._decode(self.body[:_EXCERPT_BYTES])}"
        raise Failure.communication(self.status, detail.rstrip(), self._retry_after())

    def _is_success(self) -> bool:
        return 200 <= self.status < 300

    def _decode(self, content: bytes) -> str:
        return _text.decode(content, self.headers.get("content-type", ""))

    def _retry_after(self) -> float | None:
        value = self.headers.get("retry-after", "").strip()
        if value.isdecimal():
            return float(value)
        date = parsedate_tz(value)
        return max(0, mktime_tz(date) - time.time()) if date else None


class Incoming:
    """A reply whose body is read as it arrives. Iterating gives its chunks, and raises `Failure` if it breaks off."""

    def __init__(self, head: Response, download: _host.Download) -> None:
        self.status = head.status
        self.headers = head.headers
        self._head = head
        self._download = download

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[bytes]:
        with _naming(self._head._request):
            yield from iter(self._download.read, b"")

    def lines(self) -> Iterator[str]:
        """The lines of the text, in its declared charset or else UTF-8, without their LF or CR LF."""
        decoder = _text.decoder(self.headers.get("content-type", ""))
        begun = ""
        for chunk in self:
            *lines, begun = (begun + decoder.decode(chunk)).split("\n")
            yield from (line.removesuffix("\r") for line in lines)
        if last := begun + decoder.decode(b"", final=True):
            yield last

    def whole(self) -> Response:
        """Reads the rest of the body, up to 16 MiB."""
        content = bytearray()
        with self, _naming(self._head._request):
            while chunk := self._download.read():
                content += chunk
                if len(content) > _WHOLE_BYTES:
                    raise Failure.communication(413, "the body is over 16 MiB, so it must be read as a stream")
        return replace(self._head, body=bytes(content))

    def raise_for_status(self) -> Self:
        """Passes a 2xx reply on. Any other raises a communication failure that honours `Retry-After`."""
        if not self._head._is_success():
            excerpt = b""
            # The status says more than a body that breaks off.
            with self, suppress(Failure):
                excerpt = self._download.read()
            replace(self._head, body=excerpt).raise_for_status()
        return self

    def close(self) -> None:
        """Gives up the rest of the body."""
        self._download.close()


@contextmanager
def _naming(request: str) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        failure.detail = f"{request}: {failure.detail}"
        failure.args = (failure.detail,)
        raise


def get(url: str, **options: Unpack[Options]) -> Response:
    """Sends a GET request."""
    return request("GET", url, **options)


def post(url: str, **options: Unpack[Options]) -> Response:
    """Sends a POST request."""
    return request("POST", url, **options)


def request(method: str, url: str, **options: Unpack[Options]) -> Response:
    """Sends a request and reads the whole reply, whatever its status. An origin that was not granted raises."""
    return stream(method, url, **options).whole()


def stream(method: str, url: str, **options: Unpack[Options]) -> Incoming:
    """Sends a request, and returns as soon as the reply's headers are there."""
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"a request has no option `{min(unknown)}`; it has {', '.join(Options.__annotations__)}")
    method = method.upper()
    url = quote(_text.well_formed(url).partition("#")[0].strip(), safe=_KEPT_IN_URL)
    # The query and a password stay out of messages.
    label = f"{method} {re.sub('//[^/]*@', '//', url.partition('?')[0], count=1)}"
    host = _host.for_http()
    with _naming(label):
        head, download = host.send(_prepare(method, url, options), _upload(options))
    return Incoming(replace(head, _request=label, _method=method), download)


def _upload(options: Options) -> Iterator[bytes] | None:
    body = options.get("body")
    if not isinstance(body, Iterator) or "json" in options:
        return None
    return map(_form.as_bytes, _pieces(body) if isinstance(body, IOBase) else body)


def _pieces(file: Any) -> Iterator[object]:
    """Iterating would give lines, which may be of any length."""
    while piece := file.read(_CHUNK_BYTES):
        yield piece


def _prepare(method: str, url: str, options: Options) -> Request:
    if query := _form.urlencoded(_form.fields(options.get("query", {}))):
        url += ("&" if "?" in url else "?") + query
    headers = {name.lower(): value for name, value in options.get("headers", {}).items()}
    if options.get("idempotent"):
        headers.setdefault("idempotency-key", context.current().idempotency_key)
    content_type, body = _body(options, headers.get("content-type"))
    if content_type is not None:
        headers["content-type"] = content_type
    return Request(method, url, headers, body)


def _body(options: Options, content_type: str | None) -> tuple[str | None, bytes]:
    """Returns the content type to send, given the one that the caller set, and the body."""
    media_type = (content_type or "").partition(";")[0].strip().lower()
    is_form = "form" in options or "files" in options
    if is_form and ("json" in options or "body" in options):
        raise Failure.validation("`form` and `files` cannot go with `json` or `body`")
    if not is_form and "json" not in options:
        body = options.get("body")
        return content_type, b"" if body is None or isinstance(body, Iterator) else _form.as_bytes(body)
    if not is_form and media_type not in (_form.URLENCODED, _form.MULTIPART):
        return content_type or "application/json", _json.dumps(options["json"]).encode()

    fields = _form.fields(options.get("form", options.get("json", {}))) + _form.files(options.get("files", {}))
    if "files" in options or media_type == _form.MULTIPART:
        return _form.multipart(fields)
    return content_type or _form.URLENCODED, _form.urlencoded(fields).encode()
