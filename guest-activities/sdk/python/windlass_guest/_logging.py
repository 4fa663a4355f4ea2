"""Makes each record of `logging` one line of history, at its own level, unless the program configures another way."""

import logging
from typing import Any

from . import _host

_LEVELS = {logging.ERROR: "error", logging.WARNING: "warn", logging.INFO: "info"}


class _History(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = next((name for least, name in _LEVELS.items() if record.levelno >= least), "debug")
        try:
            if _host.current is not None:
                _host.current.log(level, self.format(record))
        except Exception:
            self.handleError(record)


def attach() -> None:
    """A handler on the root logger would turn the program's own `basicConfig` into nothing, so it adds none."""
    if logging.root.handlers:
        return
    history = _History()
    configure = logging.basicConfig

    def configure_or_default(**options: Any) -> None:
        """`logging.info` and its like call it without options."""
        configure(**options or {"handlers": [history], "format": "%(message)s"})

    logging.basicConfig = configure_or_default
    logging.lastResort = history
