"""The step and the workflow of the benchmarks."""

from typing import Any

from windlass_guest import activity, flow, workflow


@activity(persist_on_close=True)
def bump(document: dict[str, Any]) -> dict[str, Any]:
    return {**document, "n": document["n"] + 1}


@workflow
async def chain(value: Any) -> Any:
    for _ in range(10):
        value = await flow.call("bench.bump", value)
    return value
