"""An order: it is reserved, paid, approved and shipped. The activities stand in for real services.

windlass start shop.order --id o-1 --input '{"lines": [{"sku": "rope", "quantity": 2}]}'
windlass send o-1 --type com.example.approved --data '{"by": "ada"}'
"""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from windlass_guest import Failure, Retry, activity, context, flow, log, workflow

CENTS = {"rope": 1200, "anchor": 9900}


@dataclass
class Line:
    sku: str
    quantity: int


@dataclass
class Order:
    lines: list[Line]


@dataclass
class Reservation:
    lines: list[Line]
    cents: int


@dataclass
class Receipt:
    payment: str
    approved_by: str
    parcels: list[str]


@activity
def reserve(order: Order) -> Reservation:
    for line in order.lines:
        if line.sku not in CENTS:
            raise Failure(f"we sell no {line.sku}", status=404, permanent=True)
    return Reservation(order.lines, sum(CENTS[line.sku] * line.quantity for line in order.lines))


@activity
def release(held: Reservation) -> None:
    log.info(f"released {len(held.lines)} lines")


@activity
def charge(cents: int) -> str:
    """The provider answers only at the third attempt."""
    if context.current().attempt < 3:
        raise Failure.communication(503, "the provider is busy")
    return f"paid-{cents}"


@activity
def refund(payment: str) -> None:
    log.info(f"refunded {payment}")


@activity
def pack(line: Line) -> str:
    return f"{line.quantity}-{line.sku}"


@workflow
async def order(order: Order) -> Receipt:
    """Takes an order to its parcels. If it fails or is cancelled on the way, what was done is undone."""
    held = await flow.call(reserve, order, undo=release)
    payment = await flow.call(charge, held.cents, retry=Retry(count=10, delay=1, exponential=True), undo=refund)

    flow.label("stage", "cooling-off")
    await flow.sleep(timedelta(hours=1))
    flow.label("stage", "approval")
    approval = await flow.listen("com.example.approved", timeout=timedelta(days=7))

    flow.label("stage", "shipping")
    parcels = await asyncio.gather(*(flow.child(ship, line) for line in order.lines))
    return Receipt(payment, approval.data["by"], parcels)


@workflow
async def ship(line: Line) -> str:
    """Ships one line of an order."""
    return await flow.call(pack, line, retry=Retry(count=3))
