"""Processes, workflows and waiting, for all the tests."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parent
ROOT = TESTS.parents[2]
BINARY = os.environ.setdefault("WINDLASS_BIN", str(ROOT / "target/debug/windlass"))
ERRORS = "https://open-workflow-specification.org/spec/1.0.0/errors/"
TOKEN = "the-operators-token-for-these-tests"
PATIENCE = 60
"""Only a test that fails waits this long."""


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result


def needs(is_there, what):
    if not is_there:
        assert not os.environ.get("CI"), f"this test needs {what}"
        pytest.skip(f"it needs {what}")


def write_workflow(folder, name, tasks, **metadata):
    document = {"dsl": "1.0.3", "namespace": "test", "name": name, "version": "1.0.0", "metadata": metadata}
    file = folder / f"{name}.yaml"
    file.write_text(json.dumps({"document": document, "do": [{name: task} for name, task in tasks.items()]}, indent=1))
    return file


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


class Processes(contextlib.ExitStack):
    """Ends all that it has started."""

    def start(self, folder, *command, environment=None, **options):
        environment = {**os.environ, "PYTHONPATH": str(TESTS.parent), **(environment or {})}
        process = subprocess.Popen(list(map(str, command)), cwd=folder, env=environment, text=True, **options)
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def python(self, folder, *arguments, **options):
        return self.start(folder, sys.executable, *arguments, **options)

    def application(self, folder, *arguments):
        """`application.py`, which says one line when it is ready."""
        process = self.python(folder, TESTS / "application.py", *arguments, stdout=subprocess.PIPE)
        process.said = json.loads(process.stdout.readline())
        return process

    def serve(self, folder, *options):
        """`windlass serve`, and its URL."""
        log = folder / "serve.log"
        with log.open("w") as output:
            command = [BINARY, "serve", "--listen", "127.0.0.1:0", *options]
            self.start(folder, *command, environment={"WINDLASS_TOKEN": TOKEN}, stdout=output, stderr=output)
        return until(lambda: re.search(r"https?://127\.0\.0\.1:\d+(?=\D)", log.read_text()))[0]


class Held:
    """A call of `hold` in `application.py`, which tells of each try and ends when it is released."""

    def __init__(self, folder):
        self.input = {"tries": str(folder / "tries"), "release": str(folder / "release")}
        Path(self.input["tries"]).touch()

    def tries(self):
        return [json.loads(line) for line in Path(self.input["tries"]).read_text().splitlines()]

    def await_try(self, number):
        until(lambda: len(self.tries()) >= number)
        return self.tries()[number - 1]

    def release(self):
        Path(self.input["release"]).touch()


def kill(pid):
    os.kill(pid, signal.SIGKILL)
