"""Does at build time what each instance would otherwise do first.

Python rewrites code as it warms up. In a sandbox that takes time, and a private copy of each page that it writes to.
"""

from contextlib import suppress

from . import _activities, _json, _workflows
from ._body import Body
from ._flow import flow

_INSTANCES = 30
_CALLS = 4


async def _calls(value: object) -> object:
    for _ in range(_CALLS):
        value = await flow.call("rehearsal.echo", value)
    return value


def ready_body() -> Body:
    for declared in (*_activities.FUNCTIONS.values(), *_workflows.WORKFLOWS.values()):
        # An output that cannot be read matters only to a typed call, which then says so.
        with suppress(TypeError):
            _ = declared.output_reader
    for _ in range(_INSTANCES):
        _rehearse()
    return Body()


def _rehearse() -> None:
    body = Body({"calls": _workflows.Workflow("calls", _calls, None, {})})
    value = {"n": 1}
    body.round(_json.dumps([{"is": "start", "component": "rehearsal", "workflow": "calls", "id": "1", "input": value}]))
    for step in range(1, _CALLS + 1):
        body.round(_json.dumps([{"is": "done", "step": step, "output": value}]))
