"""What a call has to show before it ends."""

from . import _host, _json


def progress(value: object) -> None:
    """Adds a value, such as a model's token, to the instance's stream."""
    _host.for_activity("publish progress").publish(_json.dumps(value))
