"""The wheel: the Python package, with the command as a script and share/windlass as data."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import stat
import sys
import zipfile
from pathlib import Path

from . import checkout, executable, native


def write(command: native.Command, into: Path, level: int) -> Path:
    """Has pip build it, which comes back to `add_command` through the package's backend."""
    pip_wheel = [sys.executable, "-m", "pip", "wheel", "--quiet", "--disable-pip-version-check", "--no-deps"]
    options = [f"--wheel-dir={into}", f"--config-settings=compression={level}"]
    checkout.run(*pip_wheel, *options, checkout.ROOT / "host/python", variables={"WINDLASS_BIN": str(command.binary)})
    return next(into.glob("*.whl"))


def add_command(pure: Path, command: native.Command, into: Path, level: int) -> Path:
    """Writes a wheel with all that `pure` has and the command, tagged for where that runs."""
    name, version, *_ = pure.name.split("-")
    info = f"{name}-{version}.dist-info"
    data = f"{name}-{version}.data"
    tags = executable.platform_of(command.binary).wheel_tags

    with zipfile.ZipFile(pure) as source:
        made_at = source.getinfo(f"{info}/METADATA").date_time
        files = {member: source.read(member) for member in source.namelist() if member != f"{info}/RECORD"}
    script = f"{data}/scripts/windlass"
    files[script] = command.binary.read_bytes()
    for shared in sorted(command.share.iterdir()):
        files[f"{data}/data/share/windlass/{shared.name}"] = shared.read_bytes()
    for licence in checkout.LICENCES:
        files[f"{info}/licenses/{licence.name}"] = licence.read_bytes()
    files[f"{info}/WHEEL"] = _description(tags)
    files[f"{info}/RECORD"] = _record(files, f"{info}/RECORD")

    path = into / f"{name}-{version}-py3-none-{'.'.join(tags)}.whl"
    with zipfile.ZipFile(path, "w") as target:
        # The format asks for the metadata at the end.
        for member in sorted(files, key=lambda member: member.startswith(info)):
            header = zipfile.ZipInfo(member, made_at)
            header.external_attr = (stat.S_IFREG | (0o755 if member == script else 0o644)) << 16
            target.writestr(header, files[member], zipfile.ZIP_DEFLATED, level)
    return path


def _description(tags: list[str]) -> bytes:
    lines = ["Wheel-Version: 1.0", "Generator: windlass", "Root-Is-Purelib: false"]
    lines += [f"Tag: py3-none-{tag}" for tag in tags]
    return "".join(f"{line}\n" for line in lines).encode()


def _record(files: dict[str, bytes], own_name: str) -> bytes:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for name, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        rows.writerow([name, f"sha256={digest}", len(content)])
    rows.writerow([own_name, "", ""])
    return text.getvalue().encode()
