"""A client's requests: to which host they go, and when they are sent again."""

import math
import random
import ssl
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

import msgspec

from . import _json
from ._errors import HOSTS_OWN, ApiError, Error, Invalid, Unreachable, api_error
from ._http import Answer, Endpoint, Hosts, NotSent, credentials
from ._units import duration_text

T = TypeVar("T")

_ANSWER_SECONDS = 30.0
"""What a host gets to answer in, beyond the wait that it was asked for."""
_DID_NOTHING = (408, 429, 503)
_FROM_A_GATEWAY = (502, 504)


class Transport(Protocol):
    async def exchange(self, endpoint: Endpoint, request: bytes, timeout: float) -> Answer: ...
    async def pause(self, seconds: float) -> None: ...
    def close(self) -> None: ...


@dataclass(slots=True)
class Request:
    method: str
    target: str
    body: bytes = b""
    headers: str = ""
    is_repeatable: bool = True
    """Whether it takes effect once, however often it is sent."""
    is_to_workflow: bool = False
    """Whether the answer can be the workflow's own problem."""
    hold_until: float | None = None
    """Asks the host to hold its answer until this time of the monotonic clock."""
    insist_until: float = 0.0
    """It is sent again until this time, even if the client's patience is shorter."""
    give_up_by: float = math.inf
    """It is not sent again after this time, even if the client's patience is longer."""


def pauses() -> Iterator[float]:
    """Longer and longer, up to a second, and scattered so that clients do not come back together."""
    longest = 0.02
    while True:
        yield random.uniform(longest / 2, longest)
        longest = min(2 * longest, 1.0)


def read(decoder: msgspec.json.Decoder[T], answer: Answer) -> T:
    try:
        return decoder.decode(answer.body)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Error(f"the answer is not one of a windlass host: {error}") from None


class Session:
    def __init__(self, hosts: Hosts, transport: Transport, token: str | None, tenant: str | None, patience: float):
        self.transport = transport
        self.has_reached_a_host = False
        self._hosts = hosts
        self._token = token
        self._credentials = credentials(token, tenant)
        self._patience = patience

    def for_tenant(self, tenant: str) -> "Session":
        return Session(self._hosts, self.transport, self._token, tenant, self._patience)

    async def send(self, request: Request) -> Answer:
        """Returns a successful answer."""
        if len(request.body) > _json.VALUE_BYTES:
            raise Invalid(413, {"detail": f"the body is {len(request.body)} bytes; the limit is {_json.VALUE_BYTES}"})
        outcome = await self._try(request)
        if isinstance(outcome, Answer):
            return outcome

        give_up_at = max(time.monotonic() + self._patience, request.insist_until)
        give_up_at = min(give_up_at, request.give_up_by)
        untried_hosts = len(self._hosts.all) - 1
        waits = pauses()
        while not isinstance(outcome, Answer):
            error, retry_after = outcome
            time_left = give_up_at - time.monotonic()
            if untried_hosts > 0:
                untried_hosts -= 1
            elif time_left > 0:
                await self.transport.pause(min(retry_after + next(waits), time_left))
            else:
                raise error
            outcome = await self._try(request)
        return outcome

    async def _try(self, request: Request) -> Answer | tuple[Error, float]:
        """Returns an error that is worth another try, with the seconds to wait at least, and raises any other."""
        if self._hosts.is_gone:
            raise Unreachable("the embedded host is not running")
        endpoint = self._hosts.current
        target = request.target
        hold = 0.0
        if request.hold_until is not None:
            hold = max(request.hold_until - time.monotonic(), 0.001)
            target += f"{'&' if '?' in target else '?'}wait={duration_text(hold)}"
        message = endpoint.request(request.method, target, self._credentials + request.headers, request.body)
        try:
            answer = await self.transport.exchange(endpoint, message, hold + _ANSWER_SECONDS)
        except OSError as cause:
            self._hosts.pass_over(endpoint)
            unreachable = Unreachable(f"no answer from {endpoint.label}: {cause}")
            if self._is_final(request, cause):
                raise unreachable from cause
            return unreachable, 0.0
        if answer.status < 300:
            self.has_reached_a_host = True
            return answer

        error = api_error(answer.status, answer.body, is_reply=request.is_to_workflow)
        if not _may_pass(request, error):
            raise error
        self._hosts.pass_over(endpoint)
        return error, answer.retry_after

    def _is_final(self, request: Request, cause: OSError) -> bool:
        if not isinstance(cause, NotSent):
            return not request.is_repeatable
        return isinstance(cause.__cause__, ssl.SSLCertVerificationError) and len(self._hosts.all) == 1


def _may_pass(request: Request, error: ApiError) -> bool:
    if request.is_to_workflow and error.type != HOSTS_OWN:
        return False
    return error.status in _DID_NOTHING or (request.is_repeatable and error.status in _FROM_A_GATEWAY)
