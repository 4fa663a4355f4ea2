"""What the model may use. Each tool is an activity, whose annotation checks the model's arguments."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from windlass_guest import Failure, activity, log

ORDERS = {"o-7": {"item": "brass lantern", "cents": 4200}}


@dataclass
class Lookup:
    order: str


@dataclass
class Refund:
    order: str
    cents: int


@activity
def find_order(lookup: Lookup) -> dict[str, Any]:
    """Gives an order's item and price."""
    if lookup.order not in ORDERS:
        raise Failure(f"there is no order {lookup.order}", status=404, permanent=True)
    return ORDERS[lookup.order]


@activity
def refund(refund: Refund) -> dict[str, int]:
    """Pays money back for an order."""
    log.info(f"refunded {refund.cents} cents of {refund.order}")
    return {"cents": refund.cents}


def specification(tool: Callable[..., object], **types: str) -> dict[str, object]:
    properties = {name: {"type": type} for name, type in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types)}
    function = {"name": tool.__name__, "description": inspect.getdoc(tool), "parameters": parameters}
    return {"type": "function", "function": function}


TOOLS: dict[str, Callable[[Any], Any]] = {"find_order": find_order, "refund": refund}
NEED_APPROVAL = {"refund"}
SPECIFICATIONS = [specification(find_order, order="string"), specification(refund, order="string", cents="integer")]
