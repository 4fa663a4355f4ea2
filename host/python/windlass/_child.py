"""One run of `windlass host`."""

import contextlib
import io
import logging
import os
import re
import subprocess
import threading
from dataclasses import dataclass
from typing import IO

import msgspec

from ._errors import Diagnostic, HostRefused
from ._fork import keep_from_children, no_fork

_SHUTDOWN_SECONDS = 20.0
_LOG_LINE = re.compile(r"\S+Z +(TRACE|DEBUG|INFO|WARN|ERROR) (.*)")
_LEVELS = {
    "TRACE": logging.DEBUG,
    "DEBUG": logging.DEBUG,
    "INFO": logging.INFO,
    "WARN": logging.WARNING,
    "ERROR": logging.ERROR,
}

logger = logging.getLogger("windlass.host")


@dataclass(frozen=True)
class Launch:
    """Fixed at the first start, so that a later `os.chdir` does not move the store."""

    binary: str
    folder: str
    environment: dict[str, str]
    settings: bytes


class _Position(msgspec.Struct):
    line: int
    column: int


class _Reason(msgspec.Struct):
    message: str
    file: str | None = None
    position: _Position | None = None
    help: str | None = None

    def diagnostic(self) -> Diagnostic:
        line, column = (self.position.line, self.position.column) if self.position else (None, None)
        return Diagnostic(self.message, self.file, line, column, self.help)


class _Said(msgspec.Struct):
    socket: str | None = None
    errors: list[_Reason] = []


def _relay_log(stream: IO[bytes]) -> None:
    with stream:
        for raw in stream:
            line = raw.decode(errors="replace").rstrip()
            if match := _LOG_LINE.fullmatch(line):
                logger.log(_LEVELS[match[1]], "%s", match[2])
            elif line and not line.startswith('{"errors":'):  # That comes on standard output too.
                logger.warning("%s", line)


class Child:
    """It ends when its standard input closes, which the death of this process does too."""

    def __init__(self, launch: Launch) -> None:
        with no_fork:
            try:
                self._process = subprocess.Popen(
                    [launch.binary, "--json", "host"],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    cwd=launch.folder,
                    env={**launch.environment, "NO_COLOR": "1"},
                    # Ctrl-C is for the application, which stops its host after its calls.
                    start_new_session=True,
                )
            except OSError as error:
                raise HostRefused([Diagnostic(f"cannot run `{launch.binary}`: {error.strerror}")]) from error
            assert self._process.stdin and self._process.stdout and self._process.stderr
            self._input = self._process.stdin
            keep_from_children(self._input)
        self._output = self._process.stdout
        self._settings = launch.settings
        log = io.BufferedReader(io.FileIO(os.dup(self._process.stderr.fileno())))
        self._process.stderr.close()
        self._relay = threading.Thread(target=_relay_log, args=[log], name="windlass-log", daemon=True)
        self._relay.start()
        self.pid = self._process.pid

    def socket(self) -> str:
        """Gives it its settings, and waits until it is ready."""
        unsent = self._settings + b"\n"
        with contextlib.suppress(BrokenPipeError):
            while unsent:
                unsent = unsent[self._input.write(unsent) :]
        said = self._hear()
        if said.socket is None:
            raise HostRefused(self._reasons(said))
        return said.socket

    def wait(self) -> list[Diagnostic]:
        """Waits until it has ended, and returns why it has."""
        return self._reasons(self._hear())

    def _hear(self) -> _Said:
        line = self._output.readline()
        try:
            return msgspec.json.decode(line or b"{}", type=_Said)
        except (msgspec.DecodeError, UnicodeError):
            self._process.kill()
            return _Said(errors=[_Reason(f"this is not what `windlass host` says: {line[:200]!r}")])

    def _reasons(self, said: _Said) -> list[Diagnostic]:
        status = self._process.wait()
        self._relay.join(1)
        self._input.close()
        self._output.close()
        end = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        return [reason.diagnostic() for reason in said.errors] or [Diagnostic(f"the host {end}")]

    def stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(_SHUTDOWN_SECONDS)
        except subprocess.TimeoutExpired:
            logger.warning("the host did not shut down within %d s, and is killed", _SHUTDOWN_SECONDS)
            self._process.kill()
            self._process.wait()
