"""Functions of the application that embeds the host."""

from typing import Any

from . import _host, _json


def call(name: str, input: object = None) -> Any:
    """Calls a function that was granted to this component. Returns its result as JSON data, or raises its `Failure`."""
    return _json.loads(_host.for_activity("call a host function").call_function(name, _json.dumps(input)))
