"""The npm packages: the library, and the command for each platform, of which npm installs the one that fits."""

from __future__ import annotations

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from . import checkout, executable, native, tarball

SOURCE = checkout.ROOT / "host/node"
# The package.json at the top of the repository points into this folder.
FROM_GIT = checkout.ROOT / "dist/node"
PLATFORMS = ["darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64"]


def write_library(into: Path, level: int) -> Path:
    manifest = _manifest()
    manifest["optionalDependencies"] = {f"{manifest['name']}-{name}": manifest["version"] for name in PLATFORMS}
    with tempfile.TemporaryDirectory() as scratch:
        _build_library(Path(scratch), manifest)
        return tarball.write(into / _file_name(manifest), tarball.folder(Path(scratch), at="package"), level)


def write_command(command: native.Command, platform: executable.Platform, into: Path, level: int) -> Path:
    library = _manifest()
    manifest = {
        "name": f"{library['name']}-{platform.name}",
        "version": library["version"],
        "description": f"The windlass command for {library['name']} on {platform.name}",
        "license": library["license"],
        "os": [platform.system],
        "cpu": [platform.processor],
        # Yarn would otherwise keep it in a zip file, where nothing can run.
        "preferUnplugged": True,
    }
    if platform.libc:
        manifest["libc"] = [platform.libc]
    entries = [tarball.Entry("package/package.json", _json(manifest))]
    entries += [tarball.file(licence, at=f"package/{licence.name}") for licence in checkout.LICENCES]
    entries += tarball.folder(command.prefix, at="package")
    return tarball.write(into / _file_name(manifest), entries, level)


def prepare_from_git() -> None:
    shutil.rmtree(FROM_GIT, ignore_errors=True)
    native.assemble(FROM_GIT / "native", for_others=False)
    _build_library(FROM_GIT, _manifest())


def _manifest() -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads((SOURCE / "package.json").read_text())
    del manifest["scripts"]
    del manifest["devDependencies"]
    return manifest


def _build_library(into: Path, manifest: dict[str, Any]) -> None:
    if not (SOURCE / "node_modules").is_dir():
        quietly = ["--prefer-offline", "--no-audit", "--no-fund", "--loglevel=error"]
        # An outer `npm install --global --omit=dev` passes its settings on to this one.
        checkout.run("npm", "ci", "--global=false", "--include=dev", "--ignore-scripts", *quietly, cwd=SOURCE)
    # Not through its own dist, which may hold what a deleted source once gave. `make lint` checks the types.
    checkout.run(SOURCE / "node_modules/.bin/tsc", "--noCheck", "--outDir", into / "dist", cwd=SOURCE)
    (into / "package.json").write_bytes(_json(manifest))
    for file in [*checkout.LICENCES, *SOURCE.glob("README.md")]:
        shutil.copy(file, into)


def _file_name(manifest: dict[str, Any]) -> str:
    return f"{manifest['name']}-{manifest['version']}.tgz"


def _json(manifest: dict[str, Any]) -> bytes:
    return f"{json.dumps(manifest, indent=2)}\n".encode()
