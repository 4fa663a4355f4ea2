"""A component that uses the Python SDK, for the system tests. The other languages' probes have the same functions."""

import builtins
import os
import random
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import platform_calls  # noqa: F401 - it declares them
import workflows  # noqa: F401 - it declares them

from windlass_guest import Failure, activity, http, log, sql

HALF = "a\ud83db"
UNSEEDED = random.Random()
SEEDED = random.Random(7)
PAGES = bytearray(100_000)


@dataclass
class Input:
    url: str
    method: str = "GET"
    body: str = ""
    times: int = 0
    type: str = ""
    fields: Any = None

    def send(self) -> http.Response:
        return http.request(self.method, self.url, body=self.body).raise_for_status()


@activity
def echo(document: dict[str, Any]) -> dict[str, Any]:
    return {**document}


@activity
def text(input: Input) -> str:
    return input.send().text


@activity
def json(input: Input) -> Any:
    return input.send().json()


@activity
def repeat(input: Input) -> int:
    successes = 0
    for _ in range(input.times):
        with suppress(Failure):
            successes += input.send().text is not None
    return successes


@activity
def submit(input: Input) -> int:
    return http.post(input.url, json=input.fields, headers={"Content-Type": input.type}).status


@activity
def attach(input: Input) -> int:
    scan = http.File('a"b.bin', b"\0\xff\r\n", "image/png")
    return http.post(input.url, form={"note": "grüß"}, files={"scan": scan}).status


@activity
def halves() -> dict[str, object]:
    log.info(HALF)
    print(HALF)
    return {HALF: HALF, "stored": sql.Database("shop").query_one("SELECT $1 AS it", HALF)["it"]}


@activity(name="fail-half")
def fail_half() -> None:
    raise Failure(HALF, type=f"urn:{HALF}")


@activity
def draw() -> dict[str, list[float]]:
    return {"fresh": [UNSEEDED.random(), random.random()], "seeded": [SEEDED.random()]}


@activity
def traces() -> list[bool]:
    """Whether it finds each of the traces that it then leaves."""
    found = [any(PAGES), "trace" in vars(builtins), "TRACE" in os.environ, "neighbour" in sys.modules]
    PAGES[-1] = 1
    vars(builtins)["trace"] = bytes(3_000_000)
    os.environ["TRACE"] = "left"
    import neighbour  # noqa: F401 - being imported is the trace

    return found


@activity(name="import-late")
def import_late() -> list[object]:
    import fractions
    import pkgutil
    from importlib import resources

    import neighbour
    from harbour import tides

    return [
        str(fractions.Fraction(2, 4)),
        "日本".encode("shift_jis").hex(),
        neighbour.NAME,
        tides.HIGH,
        resources.files("harbour").joinpath("data/ports.txt").read_text(),
        (pkgutil.get_data("harbour", "data/ports.txt") or b"").decode(),
    ]


@activity(name="fail-late")
def fail_late() -> None:
    import neighbour

    neighbour.refuse()
