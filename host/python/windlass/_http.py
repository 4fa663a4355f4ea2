"""HTTP/1.1 with no I/O: where hosts are, what is sent to them, and how their answers are read.

The general clients for Python spend several times as long on a request as a whole workflow takes the host. This is
only the glue around llhttp.
"""

import os
import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote, urlsplit

import httptools

CONNECT_SECONDS = 5.0
IDLE_CONNECTIONS = 1024

Urls = str | Sequence[str]
Trust = str | os.PathLike[str] | ssl.SSLContext
"""A PEM file of the authorities to trust in place of the system's, or all the settings."""

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


class NotSent(OSError):
    """No connection was made, so the request has done nothing."""


@dataclass(frozen=True, eq=False)
class Endpoint:
    """One host. `address` is a Unix socket's path, or a name and a port."""

    label: str
    address: str | tuple[str, int]
    authority: str = "localhost"
    prefix: str = ""
    tls: ssl.SSLContext | None = None

    def request(self, method: str, target: str, headers: str, body: bytes) -> bytes:
        head = (
            f"{method} {self.prefix}{target} HTTP/1.1\r\nhost: {self.authority}\r\n{headers}"
            f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
        )
        return head.encode() + body


def _endpoint(url: str, trust: Trust | None) -> Endpoint:
    parts = urlsplit(url)
    if parts.username is not None or parts.query:
        raise ValueError("a host's URL has no user, password or query; give the token as its own argument")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(f"{url!r} is no host's URL; write one like https://flows.example")
    tls = None
    if parts.scheme == "https":
        tls = trust if isinstance(trust, ssl.SSLContext) else ssl.create_default_context(cafile=trust)
    address = (parts.hostname, parts.port or (443 if tls else 80))
    prefix = quote(parts.path.rstrip("/"), safe="/%")
    return Endpoint(url, address, parts.netloc.encode("idna").decode(), prefix, tls)


class Hosts:
    """The hosts of one store. `current` is used until it fails."""

    def __init__(self, endpoints: Sequence[Endpoint]) -> None:
        self.is_gone = False
        """Set when an embedded host has stopped for good, so that nobody waits for it."""
        self.replace(endpoints)

    @classmethod
    def at(cls, urls: Urls, trust: Trust | None) -> "Hosts":
        if not urls:
            raise ValueError("give the URL of at least one host")
        return cls([_endpoint(url, trust) for url in ([urls] if isinstance(urls, str) else urls)])

    def replace(self, endpoints: Sequence[Endpoint]) -> None:
        self.all = list(endpoints)
        self.current = self.all[0]

    def pass_over(self, failed: Endpoint) -> None:
        endpoints = self.all
        if failed is self.current and len(endpoints) > 1:
            self.current = endpoints[(endpoints.index(failed) + 1) % len(endpoints)]


def header(name: str, value: str | None) -> str:
    if value is None:
        return ""
    if _CONTROL.search(value):
        raise ValueError(f"the value for `{name}` has a control character")
    return f"{name}: {value}\r\n"


def credentials(token: str | None, tenant: str | None) -> str:
    bearer = f"Bearer {token.strip()}" if token else None
    return header("authorization", bearer) + header("windlass-tenant", tenant)


def segment(text: str) -> str:
    """Text as one step of a path."""
    # A proxy would resolve dots, and so reach another route.
    if not isinstance(text, str) or text in ("", ".", ".."):
        raise ValueError(f"{text!r} cannot be an id or a name, which is text other than '', '.' and '..'")
    return quote(text, safe="")


def query(**parameters: str | int | bool | Sequence[str] | None) -> str:
    """None and False are left out, and a list repeats its name."""
    pairs = []
    for name, value in parameters.items():
        if value is None or value is False:
            continue
        if value is True:
            pairs.append(f"{name}=true")
        elif isinstance(value, list):
            pairs += [f"{name}={quote(item, safe='')}" for item in value]
        else:
            pairs.append(f"{name}={quote(str(value), safe='')}")
    return "?" + "&".join(pairs) if pairs else ""


class Answer(NamedTuple):
    status: int
    body: bytes
    retry_after: float


class AnswerReader:
    """Reads the answers of one connection in turn. The `on_` methods are the parser's callbacks."""

    def __init__(self) -> None:
        self._parser = httptools.HttpResponseParser(self)
        self._chunks: list[bytes] = []
        self.is_reusable = False
        self.expect()

    def expect(self) -> None:
        self.status = 0
        self.is_complete = False
        self._retry_after = 0.0

    def feed(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            raise ConnectionError(f"the answer is not HTTP: {error}") from None

    def take_body(self) -> bytes:
        """What has come since it was last taken."""
        body = b"".join(self._chunks)
        self._chunks.clear()
        return body

    def answer(self) -> Answer:
        return Answer(self.status, self.take_body(), self._retry_after)

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == b"retry-after" and value.isdigit():
            self._retry_after = float(value)

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        self.status = status if status >= 200 else 0
        self.is_reusable = self._parser.should_keep_alive()

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        self.is_complete = self.status != 0
