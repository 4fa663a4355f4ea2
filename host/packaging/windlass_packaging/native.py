"""The command as every package holds it: bin/windlass, with the ready activities and licences in share/windlass."""

from __future__ import annotations

import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from . import PackagingError, checkout, notices

READY_ACTIVITIES = ["sql.wasm", "http.wasm"]
NOTICES = "THIRD-PARTY-NOTICES"
GUESTS = checkout.ROOT / "guest-activities"


@dataclass(frozen=True)
class Command:
    prefix: Path

    @property
    def binary(self) -> Path:
        return self.prefix / "bin/windlass"

    @property
    def share(self) -> Path:
        return self.prefix / "share/windlass"


def assemble(prefix: Path, *, for_others: bool) -> Command:
    """Lays the command out under `prefix`. One that is `for_others` must be complete, and is built static."""
    given = _given_binary()
    if given is None:
        binary = _build_binary(static=for_others and sys.platform == "linux")
        _build_activities()
        shares = []
    else:
        binary = given
        shares = [given.parent.parent / "share/windlass"]

    command = Command(prefix)
    command.binary.parent.mkdir(parents=True)
    command.share.mkdir(parents=True)
    shutil.copyfile(binary, command.binary)
    command.binary.chmod(0o755)
    for licence in checkout.LICENCES:
        shutil.copy(licence, command.share)

    has_activities = _copy_first(READY_ACTIVITIES, [GUESTS / "dist", *shares], command.share)
    if not has_activities and _has_rust():
        _build_activities()
        has_activities = _copy_first(READY_ACTIVITIES, [GUESTS / "dist"], command.share)
    if not has_activities:
        cause = f"the ready activities are not in {shares[0]}, and there is no Rust to build them"
        if for_others:
            raise PackagingError(f"{cause}: install Rust, or set WINDLASS_BIN to the binary in an unpacked archive")
        print(f"warning: {cause}, so windlass:sql and windlass:http are left out", file=sys.stderr)

    if not _copy_first([NOTICES], shares, command.share) and for_others:
        if _has_rust():
            (command.share / NOTICES).write_text(notices.gather(), encoding="utf-8")
        else:
            print(f"warning: {NOTICES} is left out, as it takes Rust: do not pass these packages on", file=sys.stderr)
    return command


def _has_rust() -> bool:
    return shutil.which("cargo") is not None


def _given_binary() -> Path | None:
    name = os.environ.get("WINDLASS_BIN")
    if not name:
        return None
    if not Path(name).is_file():
        raise PackagingError(f"WINDLASS_BIN names {Path(name).absolute()}, which is no file: give an absolute path")
    return Path(name).resolve()


def _build_binary(*, static: bool) -> Path:
    if not _has_rust():
        raise PackagingError("there is no Rust to build the command: install it, or set WINDLASS_BIN to a built one")
    build = ["cargo", "rustc", "--locked", "--release", "-p", "windlass-cli", "--bin", "windlass"]
    # Only for the binary itself, so that the dependencies are those of any release build.
    linking = ["--", "-C", "target-feature=+crt-static"] if static else []
    lines = checkout.output_of(*build, "--message-format=json-render-diagnostics", *linking).splitlines()
    messages = [json.loads(line) for line in lines if line.startswith("{")]
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def _build_activities() -> None:
    checkout.run("make", "-C", GUESTS, "rust")


def _copy_first(names: list[str], folders: list[Path], into: Path) -> bool:
    """Copies the files from the first folder that has them all, if one does."""
    for folder in folders:
        if all((folder / name).is_file() for name in names):
            for name in names:
                shutil.copyfile(folder / name, into / name)
            return True
    return False
