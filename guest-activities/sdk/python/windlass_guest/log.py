"""Lines for the instance's history. `print` goes there too."""

from . import _host


def debug(message: object) -> None:
    """Writes a line at level `debug`."""
    _host.get().log("debug", str(message))


def info(message: object) -> None:
    """Writes a line at level `info`."""
    _host.get().log("info", str(message))


def warn(message: object) -> None:
    """Writes a line at level `warn`."""
    _host.get().log("warn", str(message))


def error(message: object) -> None:
    """Writes a line at level `error`."""
    _host.get().log("error", str(message))
