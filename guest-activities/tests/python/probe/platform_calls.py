"""Host functions, progress and streams."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from windlass_guest import activity, host, http, progress, wants

CHUNK = b"x" * 65536

wants.origin("https://probe.example", "to probe")


@dataclass
class HostCall:
    name: str
    input: Any = None


@dataclass
class Values:
    values: list[Any]


@dataclass
class Transfer:
    url: str
    bytes: int = 0


@activity(name="host")
def call_host(call: HostCall) -> Any:
    return host.call(call.name, call.input)


@activity(name="progress")
def publish(input: Values) -> None:
    for value in input.values:
        progress(value)


@activity
def download(transfer: Transfer) -> dict[str, int]:
    with http.stream("GET", transfer.url) as reply:
        return {"bytes": sum(map(len, reply.raise_for_status()))}


@activity
def upload(transfer: Transfer) -> dict[str, int]:
    def chunks() -> Iterator[bytes]:
        for left in range(transfer.bytes, 0, -len(CHUNK)):
            yield CHUNK[:left]

    return {"status": http.post(transfer.url, body=chunks()).status}


@activity
def relay(transfer: Transfer) -> int:
    count = 0
    for line in http.stream("GET", transfer.url).raise_for_status().lines():
        progress(line)
        count += 1
    return count


@activity(name="open-url")
def open_url(transfer: Transfer) -> None:
    from urllib.request import urlopen

    urlopen(transfer.url)
