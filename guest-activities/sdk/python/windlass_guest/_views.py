"""Labels and queries."""

from collections.abc import Callable

from . import _json


class Views:
    def __init__(self, warn: Callable[[str, BaseException], None]) -> None:
        self.warn = warn
        # Each is by kind and name.
        self.functions: dict[tuple[str, str], Callable[[], object]] = {}
        self.fresh: dict[tuple[str, str], str] = {}
        self.sent: dict[tuple[str, str], str] = {}
        self.broken: set[tuple[str, str]] = set()

    def publish(self, kind: str, name: str, value: object) -> None:
        if callable(value):
            self.functions[kind, name] = value
        else:
            self.fresh[kind, name] = _command(kind, name, value)
            self.functions.pop((kind, name), None)

    def changes(self) -> list[str]:
        """The commands for what is not as it was last sent."""
        for view, function in list(self.functions.items()):
            self._evaluate(view, function)
        changed = {view: command for view, command in self.fresh.items() if self.sent.get(view) != command}
        self.sent |= changed
        self.fresh.clear()
        return list(changed.values())

    def _evaluate(self, view: tuple[str, str], function: Callable[[], object]) -> None:
        """As in YAML, a view that fails does not stop the instance."""
        try:
            self.fresh[view] = _command(*view, function())
            self.broken.discard(view)
        except Exception as error:
            self.fresh[view] = _command(*view, None)
            if view not in self.broken:
                self.broken.add(view)
                self.warn(f"the {view[0]} `{view[1]}` has failed, so it is null", error)


def _command(kind: str, name: str, value: object) -> str:
    return _json.dumps({"do": kind, "name": name, "value": value})
