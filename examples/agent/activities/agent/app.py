"""A support agent. Each turn of the model and each use of a tool is a step, so a crash repeats none that has ended."""

import asyncio
import json
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from tools import NEED_APPROVAL, SPECIFICATIONS, TOOLS

from windlass_guest import Failure, Retry, activity, config, flow, http, workflow

Message = dict[str, Any]

INSTRUCTIONS = "You help the customers of a ship chandler. Look an order up before you refund it."
MOST_TURNS = 20
PATIENTLY = Retry(count=8, delay=1, exponential=True, max_delay=60, jitter=1)


@dataclass
class Case:
    question: str


@activity
def complete(messages: list[Message]) -> Message:
    """Asks the model for its next message."""
    request = {"model": config.require("model"), "messages": messages, "tools": SPECIFICATIONS}
    reply = http.post(config.require("url"), json=request).raise_for_status().json()
    return dict(reply["choices"][0]["message"])


@workflow
async def assist(case: Case) -> str:
    """Answers a customer's question."""
    messages: list[Message] = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": case.question}]
    pending: dict[str, Message] = {}
    flow.query("pending", lambda: pending)
    flow.label("needs-approval", lambda: bool(pending))

    for _ in range(MOST_TURNS):
        message = await flow.call(complete, messages, retry=PATIENTLY)
        messages.append(message)
        if not message.get("tool_calls"):
            return str(message["content"])
        messages += await asyncio.gather(*(answer(call, pending) for call in message["tool_calls"]))
    raise Failure(f"the model has no answer after {MOST_TURNS} turns", permanent=True)


async def answer(call: Message, pending: dict[str, Message]) -> Message:
    """The model is told of a failure, so that it can try something else."""
    try:
        result = await use_tool(call, pending)
    except Failure as failure:
        result = {"error": failure.detail}
    return {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}


async def use_tool(call: Message, pending: dict[str, Message]) -> Any:
    name = call["function"]["name"]
    if name not in TOOLS:
        raise Failure(f"there is no tool {name}")
    try:
        arguments = json.loads(call["function"]["arguments"])
    except ValueError as error:
        raise Failure(f"the arguments are not JSON: {error}") from None

    if name in NEED_APPROVAL:
        pending[call["id"]] = {"tool": name, "arguments": arguments}
        try:
            await approval(call["id"])
        finally:
            del pending[call["id"]]
    return await flow.call(TOOLS[name], arguments, retry=Retry(count=3))


async def approval(call_id: str) -> None:
    try:
        decision = await flow.listen("com.example.decided", where={"call": call_id}, timeout=timedelta(days=3))
    except TimeoutError:
        raise Failure("nobody has approved it in time") from None
    is_approved = decision.data.get("approve") is True
    await decision.reply({"approved": is_approved})
    if not is_approved:
        raise Failure("it was not approved")
