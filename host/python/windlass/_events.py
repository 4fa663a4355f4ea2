"""Sending CloudEvents."""

import uuid
from collections.abc import Mapping
from typing import TypedDict

from . import _json
from ._http import header
from ._session import Request, Session, read
from ._views import Receipt

_RECEIPT = _json.decoder(Receipt)


class EventOptions(TypedDict, total=False):
    event_id: str
    """The same `source` and `event_id` again is a duplicate. It is random by default."""
    source: str
    subject: str
    extensions: Mapping[str, object]
    """Further attributes, such as `time`."""
    traceparent: str


def check_names(given: Mapping[str, object], known: type) -> None:
    """Python checks the names of keyword arguments, but not those of `**options`."""
    if unknown := given.keys() - known.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}; there are {', '.join(known.__annotations__)}")


def event_request(target: str, type: str, data: object, options: EventOptions) -> Request:
    """Gives the event an id, if it has none, so that sending it is safe to repeat."""
    check_names(options, EventOptions)
    if options.get("event_id") is None:
        options["event_id"] = str(uuid.uuid4())
    event = {
        **options.get("extensions", {}),
        "specversion": "1.0",
        "id": options["event_id"],
        "source": options.get("source", "/windlass/python"),
        "type": type,
        "subject": options.get("subject"),
        "data": data,
    }
    body = _json.dumps({name: value for name, value in event.items() if value is not None})
    return Request("POST", target, body, header("traceparent", options.get("traceparent")))


async def deliver(session: Session, target: str, type: str, data: object, options: EventOptions) -> Receipt:
    return read(_RECEIPT, await session.send(event_request(target, type, data, options)))
