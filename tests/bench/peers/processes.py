"""The processes of one run: starting them, talking to drivers, and reading what they use from /proc."""

import contextlib
import json
import os
import queue
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

HOST = "127.0.0.1"
QUIET = {"DO_NOT_TRACK": "1", "RESTATE_DISABLE_TELEMETRY": "true", "NO_PROXY": HOST, "no_proxy": HOST}
STARTUP_LIMIT_S = 60


class Step(NamedTuple):
    at: float
    workflow: str


@dataclass
class Run:
    """A scratch folder and everything that was started in it."""

    folder: Path
    timeout_s: float
    processes: list["Process"] = field(default_factory=list)

    def output(self, *argv: object, user: str | None = None) -> str:
        done = subprocess.run(
            list(map(str, argv)),
            check=True,
            capture_output=True,
            text=True,
            cwd=self.folder,
            env=QUIET | os.environ,
            user=user,
        )
        return done.stdout.strip()

    def until(self, attempt: Callable[[], object]) -> None:
        """Repeat `attempt` until it succeeds, for as long as every process lives."""
        deadline = time.monotonic() + STARTUP_LIMIT_S
        while True:
            try:
                attempt()
                return
            except (OSError, subprocess.CalledProcessError):
                if time.monotonic() > deadline or any(process.exited() for process in self.processes):
                    raise
                time.sleep(0.02)

    def stop(self) -> None:
        for process in reversed(self.processes):
            process.dismiss()
            process.stop()


class Process:
    """A child process. Its stdout carries REPLY and STEP lines; everything else goes to a log."""

    def __init__(
        self,
        run: Run,
        name: str,
        argv: Sequence[object],
        env: Mapping[str, str] | None = None,
        stop_signal: signal.Signals = signal.SIGKILL,
        user: str | None = None,
    ) -> None:
        self.run, self.name, self.argv, self.env = run, name, argv, dict(env or {})
        self.steps: list[Step] = []
        self._stop_signal = stop_signal
        self._replies: queue.Queue[dict[str, Any] | None] = queue.Queue()
        self._log = (run.folder / f"{name}.log").open("a")
        self._child = subprocess.Popen(
            list(map(str, argv)),
            cwd=run.folder,
            user=user,
            text=True,
            env=QUIET | self.env | os.environ,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        run.processes.append(self)
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        for line in self._child.stdout or ():
            if line.startswith("REPLY "):
                self._replies.put(json.loads(line.removeprefix("REPLY ")))
            elif line.startswith("STEP "):
                self.steps.append(Step(time.monotonic(), line.split()[1]))
            else:
                print(line, end="", file=self._log, flush=True)
        self._replies.put(None)

    def _reply(self) -> dict[str, Any]:
        reply = self._replies.get(timeout=self.run.timeout_s)
        if reply is None:
            raise RuntimeError(f"{self.name} exited")
        return reply

    def ask(self, command: str) -> dict[str, Any]:
        print(command, file=self._child.stdin, flush=True)
        return self._reply()

    def ready(self) -> "Process":
        self._reply()
        return self

    def exited(self) -> bool:
        return self._child.poll() is not None

    def dismiss(self) -> None:
        """Ends its input and gives it a moment, so that a driver can stop the servers that it started."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            if self._child.stdin:
                self._child.stdin.close()
            self._child.wait(timeout=2)

    def stop(self) -> None:
        self._child.send_signal(self._stop_signal)
        self._child.wait()

    def pids(self) -> list[int]:
        """This process and its children."""
        pid = self._child.pid
        listing = Path(f"/proc/{pid}/task/{pid}/children")
        if listing.exists():  # an option of the kernel
            children = listing.read_bytes()
        else:
            children = subprocess.run(["ps", "-o", "pid=", "--ppid", str(pid)], capture_output=True).stdout
        return [pid, *map(int, children.split())]

    def memory_mb(self) -> int:
        """Proportional set size, so that PostgreSQL's shared buffers are counted once."""
        kb = 0
        for pid in self.pids():
            with suppress(OSError):  # a backend that has just exited
                if found := re.search(r"Pss:\s+(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text()):
                    kb += int(found[1])
        return round(kb / 1024)

    def cpu_s(self) -> float:
        ticks = 0
        for pid in self.pids():
            with suppress(OSError):
                ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:15]))
        return ticks / os.sysconf("SC_CLK_TCK")
