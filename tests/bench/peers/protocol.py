"""What the Python drivers share: the work, and their side of the line protocol (see README.md)."""

import json
import os
from typing import TypedDict

STEPS = 10


class Doc(TypedDict):
    id: str
    n: int
    sleep_ms: int
    pad: str


def doc(id: str, n: int = 0, sleep_ms: int = 0) -> Doc:
    return {"id": id, "n": n, "sleep_ms": sleep_ms, "pad": "x" * 140}


def say(line: str) -> None:
    os.write(1, f"{line}\n".encode())  # one write, so that threads cannot interleave


def reply(**members: object) -> None:
    say(f"REPLY {json.dumps(members)}")


def announce_step(d: Doc) -> None:
    say(f"STEP {d['id']} {d['n']}")
