"""restate_driver.py HOST:PORT: the workflows on Restate's Python SDK. The Rust driver is the client."""

import asyncio
import logging
import sys

import restate
import uvloop
from restate.serde import JsonSerde

from protocol import STEPS, Doc, announce_step, reply

# The default inspects the step's signature on every call.
AS_JSON = restate.RunOptions(serde=JsonSerde())

chain = restate.Workflow("Chain")
child = restate.Workflow("Child")
parent = restate.Workflow("Parent")


async def bump(d: Doc) -> Doc:
    """It is async because a plain function would go through a thread pool."""
    if d["sleep_ms"]:
        announce_step(d)
        await asyncio.sleep(d["sleep_ms"] / 1e3)
    return {**d, "n": d["n"] + 1}


@chain.main(name="run")
async def run_chain(ctx: restate.WorkflowContext, d: Doc) -> Doc:
    for _ in range(STEPS):
        d = await ctx.run_typed("bump", bump, AS_JSON, d)
    return d


@child.main(name="run")
async def run_child(ctx: restate.WorkflowContext, d: Doc) -> Doc:
    output: Doc = await ctx.run_typed("bump", bump, AS_JSON, d)
    return output


@parent.main(name="run")
async def run_parent(ctx: restate.WorkflowContext, d: Doc) -> Doc:
    for index in range(STEPS):
        d = await ctx.workflow_call(run_child, f"{d['id']}-c{index}", d)
    return d


def main() -> None:
    logging.disable(logging.INFO)  # no line for each request
    host, port = sys.argv[1].split(":")
    reply()
    uvloop.run(restate.serve(restate.app([chain, child, parent]), host=host, port=int(port)))


if __name__ == "__main__":
    main()
