"""The licences of what is linked into the command and the ready activities, which ask to go along with copies."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from . import checkout

Crate = dict[str, Any]

LICENCE_FILE = re.compile(r"(licen[cs]e|copying|copyright|notice|unlicense)(?!.*\.(rs|c|h|py)$)", re.IGNORECASE)
LGPL = Path("/usr/share/common-licenses/LGPL-2.1")
RULE = "=" * 80

INTRODUCTION = """\
The windlass command and its ready activities hold Rust's standard library (MIT or Apache-2.0), and the crates that are
listed here, unchanged. Each crate's source is in Rust's package registry under its name and version.

A static build for Linux, and the container image, also hold the GNU C Library, copyright the Free Software Foundation
and others, under the GNU Lesser General Public License, version 2.1 or later. To link the command with another build of
that library, run `make packages` in windlass's source.
"""


def gather() -> str:
    host = checkout.output_of("rustc", "--print", "host-tuple").strip()
    crates = _crates(checkout.ROOT, host, {"windlass-cli"})
    crates |= _crates(checkout.ROOT / "guest-activities", "wasm32-wasip2", {"activity-sql", "activity-http"})

    listing = []
    holders: dict[str, list[str]] = defaultdict(list)
    for name, crate in sorted(crates.items()):
        authors = f", by {', '.join(crate['authors'])}" if crate["authors"] else ""
        listing.append(f"{name}: {crate['license'] or 'see below'}{authors}")
        for text in sorted(_licence_texts(crate)):
            holders[text].append(name)
    if LGPL.is_file():
        holders[LGPL.read_text()].append("The GNU C Library")

    texts = [f"{RULE}\n{', '.join(names)}\n{RULE}\n\n{text}\n" for text, names in holders.items()]
    return "\n".join([INTRODUCTION, *listing, "", *texts])


def _crates(workspace: Path, target: str, roots: set[str]) -> dict[str, Crate]:
    """What `roots` depend on from outside the checkout, by name and version."""
    arguments = ["metadata", "--locked", "--format-version=1", f"--filter-platform={target}"]
    metadata = json.loads(checkout.output_of("cargo", *arguments, cwd=workspace))
    crates = {crate["id"]: crate for crate in metadata["packages"]}
    dependencies = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}

    waiting = [crate["id"] for crate in crates.values() if crate["name"] in roots]
    reached = set(waiting)
    while waiting:
        for dependency in dependencies[waiting.pop()]:
            is_linked = any(use["kind"] is None for use in dependency["dep_kinds"])
            if is_linked and dependency["pkg"] not in reached:
                reached.add(dependency["pkg"])
                waiting.append(dependency["pkg"])
    return {
        f"{crate['name']} {crate['version']}": crate for crate in map(crates.__getitem__, reached) if crate["source"]
    }


def _licence_texts(crate: Crate) -> set[str]:
    folder = Path(crate["manifest_path"]).parent
    # A crate that links a C library has that library's licence further down.
    files = folder.rglob("*") if crate["links"] else folder.iterdir()
    licences = [file for file in files if LICENCE_FILE.match(file.name) and file.is_file()]
    return {file.read_text(encoding="utf-8", errors="replace").strip() for file in licences}
