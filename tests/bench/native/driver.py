"""windlass with native steps in Python, for `peers/bench.py`. It speaks the line protocol, of which it knows `load`.

The host is embedded, on the sled folder `data`. With STEP=async the step is a coroutine, and not a plain function.
"""

import asyncio
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import windlass

STEPS = 10
CAPACITY = 1024

Document = dict[str, Any]


def bump(document: Document) -> Document:
    return {**document, "n": document["n"] + 1}


async def bump_async(document: Document) -> Document:
    return bump(document)


def document(id: str, n: int) -> Document:
    return {"id": id, "n": n, "sleep_ms": 0, "pad": "x" * 140}


def write_workflow(name: str, task: object, times: int) -> Path:
    header = {"dsl": "1.0.3", "namespace": "test", "name": name, "version": "1.0.0"}
    file = Path(f"{name}.json")
    file.write_text(json.dumps({"document": header, "do": [{f"s{step}": task} for step in range(times)]}))
    return file


async def load(client: windlass.AsyncClient, flow: str, in_flight: int, seconds: float) -> dict[str, object]:
    tag = time.time_ns() // 1_000_000 % 100_000_000
    began = time.perf_counter()

    async def lane(number: int) -> list[float]:
        times: list[float] = []
        while not times or time.perf_counter() - began < seconds:
            id = f"{tag}-{number}-{len(times)}"
            started = time.perf_counter()
            output = await client.run(flow, document(id, 0), id=id)
            times.append((time.perf_counter() - started) * 1e3)
            assert output == document(id, STEPS), output
        return times

    lanes = await asyncio.gather(*map(lane, range(in_flight)))
    return {"elapsed_s": time.perf_counter() - began, "ms": [each for times in lanes for each in times]}


async def main() -> None:
    app = windlass.App()
    app.activity(bump_async if os.environ.get("STEP") == "async" else bump, name="bump")
    child = {"run": {"workflow": {"namespace": "test", "name": "Child", "version": "1.0.0"}}}
    workflows = [
        write_workflow("Chain", {"call": "bump"}, STEPS),
        write_workflow("Parent", child, STEPS),
        write_workflow("Child", {"call": "bump"}, 1),
    ]
    async with app.host("data", workflows, capacity=CAPACITY) as client:
        print("REPLY {}", flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            match line.split():
                case ["load", flow, in_flight, seconds]:
                    print("REPLY", json.dumps(await load(client, flow, int(in_flight), float(seconds))), flush=True)
                case _:
                    raise SystemExit(f"unknown command: {line}")


asyncio.run(main())
