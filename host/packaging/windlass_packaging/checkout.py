"""The checkout that is being packed, and the tools that are run in it."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from . import PackagingError

ROOT = Path(__file__).resolve().parents[3]
LICENCES = [ROOT / "LICENSE-APACHE", ROOT / "LICENSE-MIT"]


def version() -> str:
    found = re.search(r'^version = "(.+)"$', (ROOT / "Cargo.toml").read_text(), re.MULTILINE)
    if found is None:
        raise PackagingError(f"{ROOT / 'Cargo.toml'} has no version")
    return found[1]


def run(*command: str | Path, cwd: Path = ROOT, variables: dict[str, str] | None = None) -> None:
    """Runs a tool, with all that it prints on standard error."""
    _run(command, cwd, variables or {}, sys.stderr.fileno())


def output_of(*command: str | Path, cwd: Path = ROOT) -> str:
    return _run(command, cwd, {}, subprocess.PIPE)


def _run(command: tuple[str | Path, ...], cwd: Path, variables: dict[str, str], stdout: int) -> str:
    try:
        finished = subprocess.run(command, cwd=cwd, env=os.environ | variables, stdout=stdout, encoding="utf-8")
    except FileNotFoundError:
        raise PackagingError(f"`{command[0]}` is needed, and is not on the PATH") from None
    if finished.returncode != 0:
        raise PackagingError(f"`{shlex.join(map(str, command))}` failed with status {finished.returncode}")
    return finished.stdout
