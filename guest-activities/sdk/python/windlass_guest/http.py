"""HTTP requests to the granted origins."""

import json
import re
import string
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypedDict, Unpack
from urllib.parse import quote, urlencode

from . import _host, _json, context
from ._failure import Failure

_EXCERPT_BYTES = 500


class Options(TypedDict, total=False):
    """What a request may carry. `idempotent` sends the call's key as `Idempotency-Key`."""

    query: Mapping[str, object]
    headers: Mapping[str, str]
    body: str | bytes
    json: object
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

    @property
    def text(self) -> str:
        """The body as UTF-8, with U+FFFD for bytes that are not."""
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        """The body as JSON."""
        try:
            return json.loads(self.text)
        except ValueError as error:
            raise Failure.communication(500, f"{self._request}: unexpected reply: {error}") from None

    def raise_for_status(self) -> "Response":
        """Passes a 2xx reply on. Any other raises a communication failure that honours `Retry-After`."""
        if 200 <= self.status < 300:
            return self
        detail = f"{self._request} answered {self.status} {self.body[:_EXCERPT_BYTES].decode(errors='replace')}"
        raise Failure.communication(self.status, detail.rstrip(), self._retry_after())

    def _retry_after(self) -> float | None:
        value = self.headers.get("retry-after", "").strip()
        if value.isdecimal():
            return float(value)
        date = parsedate_tz(value)
        return max(0, mktime_tz(date) - time.time()) if date else None


def get(url: str, **options: Unpack[Options]) -> Response:
    """Sends a GET request."""
    return request("GET", url, **options)


def post(url: str, **options: Unpack[Options]) -> Response:
    """Sends a POST request."""
    return request("POST", url, **options)


def request(method: str, url: str, **options: Unpack[Options]) -> Response:
    """Sends a request and reads the whole reply, whatever its status. An origin that was not granted raises."""
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"a request has no option `{min(unknown)}`; it has {', '.join(Options.__annotations__)}")
    url = quote(url.partition("#")[0].strip(), safe=string.punctuation.translate(dict.fromkeys(b'"<>`{}')))
    given = {name: value for name, value in options.get("query", {}).items() if value is not None}
    if given:
        query = {name: str(value).lower() if isinstance(value, bool) else value for name, value in given.items()}
        url += ("&" if "?" in url else "?") + urlencode(query, doseq=True, quote_via=quote)

    body, headers = options.get("body", b""), {}
    if "json" in options:
        body, headers["content-type"] = _json.dumps(options["json"]), "application/json"
    if options.get("idempotent"):
        headers["idempotency-key"] = context.current().idempotency_key
    headers |= {name.lower(): value for name, value in options.get("headers", {}).items()}

    # The query and a password stay out of messages.
    label = f"{method.upper()} {re.sub('//[^/]*@', '//', url.partition('?')[0], count=1)}"
    try:
        response = _host.get().send(
            Request(method.upper(), url, headers, body.encode() if isinstance(body, str) else body)
        )
    except Failure as failure:
        failure.detail = f"{label}: {failure.detail}"
        failure.args = (failure.detail,)
        raise
    return replace(response, _request=label)
