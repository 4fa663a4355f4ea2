"""The probe's workflows. The other languages' probes have the same."""

import asyncio
import random
import secrets
import time
import uuid
from dataclasses import dataclass
from typing import Any

from windlass_guest import Failure, Retry, Secret, activity, flow, http, sql, workflow

Op = dict[str, Any]


@activity
def mirror(value: Any) -> Any:
    return value


@dataclass
class Script:
    ops: list[Op]


@workflow
async def script(input: Script) -> list[Any]:
    """Runs operations in order, and returns their results."""
    return await in_order(input.ops)


async def in_order(ops: list[Op]) -> list[Any]:
    return [await perform(op) for op in ops]


def retry_of(policy: dict[str, Any]) -> Retry:
    return Retry(**{name.replace("maxDelay", "max_delay"): value for name, value in policy.items()})


async def perform(op: Op) -> Any:
    match op["op"]:
        case "call":
            return await flow.call(
                op["name"],
                op.get("input"),
                retry=retry_of(op["retry"]) if "retry" in op else None,
                timeout=op.get("timeout"),
                undo=(lambda _: perform(op["undo"])) if "undo" in op else None,
                undo_if_attempted=op.get("undoIfAttempted", False),
            )
        case "own":
            return await flow.call(mirror, op.get("input"))
        case "http":
            secret_headers = op.get("secretHeaders", {}).items()
            headers = {name: Secret(header["secret"], header.get("prefix", "")) for name, header in secret_headers}
            reply = await flow.http(op["method"], op["url"], body=op.get("body"), headers=headers)
            return {"status": reply.status, "content": reply.content}
        case "sleep":
            await flow.sleep(op["seconds"])
        case "nap":
            await asyncio.sleep(op["seconds"])
        case "doze":
            time.sleep(op["seconds"])
        case "listen":
            options = {name: op.get(name) for name in ("subject", "where", "timeout")}
            return (await flow.listen(op["type"], **options)).data
        case "answer":
            event = await flow.listen(op["type"])
            await (event.refuse("no", status=422) if event.data == "no" else event.reply({"got": event.data}))
            return event.data
        case "emit":
            await flow.emit(op["type"], op.get("data"))
        case "callback":
            return (await flow.callback(op["type"])).url
        case "child":
            return await flow.child(op["name"], op.get("input"))
        case "spawn":
            return await flow.spawn(op["name"], op.get("input"))
        case "retry":
            return await flow.retry(lambda: in_order(op["ops"]), retry_of(op["retry"]))
        case "compensate":
            await flow.compensate(lambda: perform(op["undo"]))
        case "save":
            await flow.save()
        case "label":
            flow.label(op["name"], op["value"])
        case "query":
            flow.query(op["name"], op["value"])
        case "all":
            return await asyncio.gather(*map(perform, op["ops"]))
        case "race":
            return await race(*map(perform, op["ops"]))
        case "try":
            try:
                return await in_order(op["ops"])
            except Failure as failure:
                return {"caught": failure.status}
        case "finally":
            try:
                return await in_order(op["ops"])
            finally:
                await perform(op["cleanup"])
        case "fail":
            raise Failure(op["detail"])
        case "bug":
            return int("seven")
        case "spin":
            while True:
                pass
        case "stall":
            await asyncio.Event().wait()
        case "print":
            print(op["text"])
        case "now":
            return time.time()
        case "random":
            return uuid.uuid4()
        case "direct-http":
            return http.get(op["url"]).status
        case "direct-sql":
            return sql.Database("shop").query("SELECT 1")
        case "restart":
            flow.restart(op.get("input"))
        case unknown:
            raise ValueError(f"no operation `{unknown}`")
    return None


async def race(*branches: Any) -> Any:
    tasks = [asyncio.create_task(branch) for branch in branches]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task.done()).result()
    finally:
        for task in tasks:
            task.cancel()


@dataclass
class Chance:
    url: str


def draw() -> dict[str, object]:
    return {
        "clock": time.time(),
        "random": random.random(),
        "uuid": uuid.uuid4(),
        "secure": secrets.token_hex(),
        "order": list({"ash", "birch", "cedar", "elm", "fir", "oak", "pine", "yew"}),
    }


@workflow
async def chance(input: Chance) -> dict[str, object]:
    """Sends all that could differ between two runs."""
    first = draw()
    await flow.http("post", input.url, body=first)
    await race(asyncio.sleep(0.05), asyncio.sleep(60))
    both: dict[str, object] = {"first": first, "second": draw()}
    await asyncio.gather(*(flow.http("post", input.url, body=both | {"branch": branch}) for branch in (0, 1)))
    await flow.http("post", input.url, body=both)
    return both


@dataclass
class Long:
    steps: int
    activity: str


@workflow
async def long(input: Long) -> int:
    """Gathers a long past, and waits."""
    number = 0
    for _ in range(input.steps):
        number = await flow.call(input.activity, number)
    await flow.listen("go")
    return input.steps
