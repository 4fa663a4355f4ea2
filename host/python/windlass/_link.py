"""A worker's two conversations with its host, as `docs/worker-protocol.md` describes them. Each has a thread."""

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from . import _json
from ._blocking_transport import BlockingTransport, Connection
from ._call import Order
from ._errors import ApiError, api_error
from ._failure import unusable_output
from ._http import Endpoint, Hosts, header
from ._reports import RETURNED, Entry, Reports, entry, failed
from ._runner import Runner
from ._session import pauses
from ._units import duration_text

_QUIET_SECONDS = 10.0
_LONGEST_BETWEEN_REPORTS = 15.0
_COMPLAIN_AFTER_SECONDS = 2.0
_COMPLAIN_EVERY_SECONDS = 60.0
_LOOK_SECONDS = 0.02
_NOT_ALLOWED = (401, 403)

logger = logging.getLogger("windlass.worker")


@dataclass(frozen=True)
class Offer:
    name: str
    capacity: int
    silence: float


class _Line(msgspec.Struct):
    calls: list[Order] = []
    cancel: list[int] = []


class _Heard(msgspec.Struct):
    refused: list[int]


_read_line = msgspec.json.Decoder(_Line).decode
_read_heard = msgspec.json.Decoder(_Heard).decode


class Link:
    def __init__(
        self,
        hosts: Hosts,
        credentials: str,
        offer: Offer,
        runner: Runner,
        reports: Reports,
        on_refusal: Callable[[ApiError], None],
    ) -> None:
        worker_id = str(uuid.uuid4())
        self._path = f"/v1/workers/{worker_id}"
        self._headers = credentials + header("windlass-worker", worker_id)
        self._hosts = hosts
        self._offer = offer
        self._runner = runner
        self._reports = reports
        self._on_refusal = on_refusal
        self._transport = BlockingTransport()
        self._holding: set[int] = set()
        self._stream: Connection | None = None
        self._is_connected = threading.Event()
        self._has_tried = threading.Event()
        self._is_closed = threading.Event()
        self._is_leaving = False
        self._host_knows_of_leaving = False

    def open(self) -> None:
        threading.Thread(target=self._keep_listening, name="windlass-calls", daemon=True).start()
        threading.Thread(target=self._keep_reporting, name="windlass-reports", daemon=True).start()

    def await_first_try(self, seconds: float) -> None:
        self._has_tried.wait(seconds)

    def leave(self) -> None:
        """Asks for no further calls."""
        self._is_leaving = True
        self._reports.wake()

    def flush(self, seconds: float) -> None:
        """Waits until the host has heard of every end."""
        deadline = time.monotonic() + seconds
        while not self._is_closed.wait(_LOOK_SECONDS) and time.monotonic() < deadline:
            may_get_calls = self._is_connected.is_set() and not self._host_knows_of_leaving
            if not self._holding and not may_get_calls:
                return

    def close(self) -> None:
        self._is_closed.set()
        self._reports.wake()
        if stream := self._stream:
            stream.interrupt()

    def _give_up(self, refusal: ApiError) -> None:
        if not self._is_closed.is_set():
            self.close()
            self._on_refusal(refusal)

    def _keep_listening(self) -> None:
        waits = pauses()
        complain_at = time.monotonic() + _COMPLAIN_AFTER_SECONDS
        while not self._is_closed.is_set():
            endpoint = self._hosts.current
            cause = self._listen(endpoint)
            if isinstance(cause, ApiError) and cause.status in (400, *_NOT_ALLOWED):
                self._give_up(cause)
            self._has_tried.set()

            was_connected = self._is_connected.is_set()
            self._is_connected.clear()
            # A host keeps a worker's calls for a moment after a break, and no other host has them.
            if not was_connected or isinstance(cause, TimeoutError):
                self._hosts.pass_over(endpoint)
            if was_connected:
                waits = pauses()
                complain_at = time.monotonic() + _COMPLAIN_AFTER_SECONDS
            elif time.monotonic() > complain_at:
                logger.warning("cannot work for %s, and keeps trying: %s", endpoint.label, cause)
                complain_at = time.monotonic() + _COMPLAIN_EVERY_SECONDS
            self._is_closed.wait(next(waits))

    def _listen(self, endpoint: Endpoint) -> Exception:
        """Obeys a host for as long as one connection lasts, and returns what has ended it."""
        try:
            with contextlib.closing(Connection(endpoint)) as stream:
                self._stream = stream
                self._make_offer(stream)
                for line in stream.lines():
                    if self._is_closed.is_set():
                        break
                    self._obey(_read_line(line))
                    if not self._is_connected.is_set():
                        self._begin_to_report(endpoint)
        except (ApiError, OSError, msgspec.DecodeError, UnicodeError) as error:
            return error
        return ConnectionError("the host ended the connection")

    def _make_offer(self, stream: Connection) -> None:
        offer = {
            "name": self._offer.name,
            "activities": self._runner.names(),
            "capacity": self._offer.capacity,
            "silence": duration_text(self._offer.silence),
            "holding": list(self._holding.copy()),
        }
        request = stream.endpoint.request("POST", self._path, self._headers, _json.dumps(offer))
        if stream.send(request, _QUIET_SECONDS) != 200:
            answer = stream.answer()
            raise api_error(answer.status, answer.body)

    def _begin_to_report(self, endpoint: Endpoint) -> None:
        logger.info("works for %s", endpoint.label)
        self._host_knows_of_leaving = False
        self._is_connected.set()
        self._has_tried.set()
        self._reports.wake()

    def _obey(self, line: _Line) -> None:
        self._holding.update([order.call for order in line.calls])
        if self._is_leaving:
            for order in line.calls:
                self._reports.note_end(order.call, RETURNED)
        else:
            self._runner.begin(line.calls)
        for number in line.cancel:
            self._runner.cancel(number)

    def _keep_reporting(self) -> None:
        interval = min(self._offer.silence / 4, _LONGEST_BETWEEN_REPORTS)
        due = time.monotonic() + interval
        while not self._is_closed.is_set():
            entries = self._reports.take(due - time.monotonic())
            has_news = self._is_leaving and not self._host_knows_of_leaving
            if entries or has_news or time.monotonic() >= due:
                due = time.monotonic() + interval
                self._deliver(entries)
        self._transport.close()

    def _deliver(self, entries: list[Entry]) -> None:
        """Sends a report until a host has heard it."""
        waits = pauses()
        while not self._is_closed.is_set():
            if not self._is_connected.wait(_LOOK_SECONDS):
                continue
            try:
                self._report(entries)
                return
            except ApiError as error:
                if error.status in _NOT_ALLOWED:
                    self._give_up(error)
                elif error.status in (400, 413) and self._deliver_apart(entries, error):
                    return
            except (OSError, msgspec.DecodeError) as error:
                logger.debug("a report got no answer: %s", error)
            self._is_closed.wait(min(next(waits), self._offer.silence / 10))

    def _report(self, entries: list[Entry]) -> None:
        is_leaving = self._is_leaving
        calls = b",".join([each.text for each in entries])
        body = b'{"calls":[%b],"leaving":%b}' % (calls, b"true" if is_leaving else b"false")
        endpoint = self._hosts.current
        request = endpoint.request("POST", f"{self._path}/reports", self._headers, body)
        answer = self._transport.exchange_now(endpoint, request, _QUIET_SECONDS)
        if answer.status != 200:
            raise api_error(answer.status, answer.body)
        refused = _read_heard(answer.body).refused
        for number in refused:
            self._runner.cancel(number)
        self._holding.difference_update(refused, [each.call for each in entries if each.is_end])
        self._host_knows_of_leaving = is_leaving

    def _deliver_apart(self, entries: list[Entry], refusal: ApiError) -> bool:
        """A proxy may allow less than the host does. Then only the entry that is too large on its own is given up."""
        if len(entries) > 1:
            half = len(entries) // 2
            self._deliver(entries[:half])
            self._deliver(entries[half:])
            return True
        if not entries:
            return False
        (refused,) = entries
        logger.warning("a report of %d bytes was refused: %s", len(refused.text), refusal)
        if not refused.is_end:
            return True
        # The caller goes on with this in its place.
        entries[0] = entry(refused.call, failed(unusable_output(f"could not be reported: {refusal}")), is_end=True)
        return False
