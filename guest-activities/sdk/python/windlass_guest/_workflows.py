"""The workflows that a component exports."""

import inspect
import re
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypedDict, TypeVar, Unpack, overload

from . import _json, _options, _readers
from ._declared import Declared, Schema, remember

F = TypeVar("F", bound=Callable[..., Coroutine[Any, Any, Any]])


class Settings(TypedDict, total=False):
    """`schedule`, `queue` and `labels` are written as in YAML, such as `{"cron": "30 2 * * *"}`."""

    name: str
    version: str
    input_schema: Schema
    secrets: Sequence[str]
    schedule: Mapping[str, Any]
    timeout: _options.Duration
    queue: Mapping[str, Any]
    labels: Mapping[str, Any]
    on_fault: Literal["fault", "suspend"]
    timezone: str
    overlap: Literal["wait", "skip", "allow"]
    hide_data: bool


# The host's rule, once it has written `_` as `-`.
_NAME = r"[A-Za-z0-9]([A-Za-z0-9_-]{0,61}[A-Za-z0-9])?"
_MEMBERS = {"input_schema": "input", "on_fault": "onFault", "hide_data": "hideData"}


@dataclass
class Workflow(Declared):
    settings: Settings

    @cached_property
    def reader(self) -> Callable[[Any], Any] | None:
        return self.input_reader(lambda hint: _readers.of_value(hint, is_input=True))

    def describe(self) -> str:
        _ = self.reader  # An annotation that cannot be read fails the build, not an instance.
        members = {_MEMBERS.get(key, key): value for key, value in self.settings.items()}
        members |= {"name": self.name, "description": inspect.getdoc(self.body)}
        if (timeout := self.settings.get("timeout")) is not None:
            members["timeout"] = _options.in_language(timeout)
        return _json.dumps(_options.given(members))

    async def run(self, input: Any) -> Any:
        return await (self.body(self.reader(input)) if self.reader else self.body())


WORKFLOWS: dict[str, Workflow] = {}


@overload
def workflow(body: F, /) -> F: ...
@overload
def workflow(**settings: Unpack[Settings]) -> Callable[[F], F]: ...
def workflow(body: F | None = None, /, **settings: Unpack[Settings]) -> F | Callable[[F], F]:
    """Exports an async function of one argument, or none. Its input is checked against the argument's annotation."""
    if unknown := settings.keys() - Settings.__optional_keys__:
        raise TypeError(f"a workflow has no setting `{min(unknown)}`; it has {', '.join(Settings.__annotations__)}")

    def export(body: F) -> F:
        name = settings.get("name") or body.__name__
        if any(name.replace("_", "-") == other.replace("_", "-") for other in WORKFLOWS):
            raise ValueError(f"two workflows are named `{name}`")
        if not inspect.iscoroutinefunction(inspect.unwrap(body, stop=inspect.iscoroutinefunction)):
            raise TypeError(f"workflow `{name}` is a plain function; make it `async def`")
        if len(inspect.signature(body).parameters) > 1:
            raise TypeError(f"workflow `{name}` takes several arguments; make them the fields of one dataclass")
        if not re.fullmatch(_NAME, name):
            raise ValueError(
                f"`{name}` cannot name a workflow; use 1 to 63 ASCII letters, digits and inner `_` or `-`, "
                'in the function\'s name or in `@workflow(name="…")`'
            )
        WORKFLOWS[name] = Workflow(name, body, settings.get("input_schema"), settings)
        remember(WORKFLOWS[name], body)
        return body

    return export if body is None else export(body)
