"""A subscription, from Stripe's first event to its end. A failed payment brings three reminders, and then it lapses.

windlass query sub_1 state
windlass ask sub_1 --type com.example.plan.change --data '{"plan": "pro"}'
"""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

from windlass_guest import flow, workflow

PLANS = ("basic", "pro")
PAID = "invoice.paid"
FAILED = "invoice.payment_failed"


@dataclass
class State:
    plan: str
    status: Literal["active", "past-due", "lapsed", "cancelled"] = "active"
    reminders: int = 0


# A customer's next subscription begins when this one has ended.
@workflow(queue={"key": "${ .data.object.customer }", "concurrency": 1})
async def subscription() -> State:
    """Keeps a subscription."""
    # Stripe keeps no order, so another event may have started this instance. That one waits in the inbox.
    created = await flow.listen("customer.subscription.created", timeout=timedelta(hours=1))
    details = created.data["data"]["object"]
    state = State(details.get("metadata", {}).get("plan", "basic"))

    flow.label("customer", details["customer"])
    flow.label("status", lambda: state.status)
    flow.query("state", lambda: state)
    await first_of(collect_payments(state), change_plans(state), await_cancellation(state))
    return state


async def collect_payments(state: State) -> None:
    while state.status == "active":
        await first_of(flow.listen(FAILED), pass_over(PAID))
        state.status = "past-due"
        await first_of(await_payment(state), remind(state), pass_over(FAILED))


async def await_payment(state: State) -> None:
    await flow.listen(PAID)
    state.status = "active"
    state.reminders = 0


async def remind(state: State) -> None:
    for number in (1, 2, 3):
        state.reminders = number
        # Whatever sends mail listens for this event.
        await flow.emit("com.example.payment.reminder", {"number": number}, subject=flow.id)
        await flow.sleep(timedelta(days=3))
    state.status = "lapsed"


async def change_plans(state: State) -> None:
    while True:
        request = await flow.listen("com.example.plan.change")
        plan = request.data.get("plan") if isinstance(request.data, dict) else None
        if plan not in PLANS:
            await request.refuse("The plans are basic and pro.")
        elif state.status != "active":
            await request.refuse("Pay the open invoice first.", status=409)
        else:
            was = state.plan
            state.plan = plan
            await request.reply({"plan": plan, "was": was})


async def await_cancellation(state: State) -> None:
    await flow.listen("customer.subscription.deleted")
    state.status = "cancelled"


async def pass_over(type: str) -> None:
    """Takes events that mean nothing now, so that they are not mistaken for news later."""
    while True:
        await flow.listen(type)


async def first_of(*branches: Coroutine[Any, Any, object]) -> None:
    """Runs until one branch ends, and cancels the others."""
    tasks = [asyncio.create_task(branch) for branch in branches]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
