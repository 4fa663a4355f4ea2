"""The build backend: flit builds the Python package, and host/packaging adds the windlass command to its wheel.

The command is $WINDLASS_BIN, or else is built with Rust. An editable installation holds none.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from flit_core import buildapi
from flit_core.buildapi import build_editable as build_editable
from flit_core.buildapi import prepare_metadata_for_build_editable as prepare_metadata_for_build_editable

# Lets pip resolve the dependencies, and fail on them, before a long build.
from flit_core.buildapi import prepare_metadata_for_build_wheel as prepare_metadata_for_build_wheel

PACKAGING = Path(__file__).resolve().parents[2] / "packaging"
if not PACKAGING.is_dir():
    sys.exit("error: this package is built from a whole checkout of windlass, and host/packaging is missing")
sys.path.append(str(PACKAGING))

from windlass_packaging import PackagingError, native, wheel  # noqa: E402


class UnsupportedOperation(Exception):
    """The name by which PEP 517 lets a backend decline."""


def build_wheel(
    wheel_directory: str, config_settings: dict[str, str] | None = None, metadata_directory: str | None = None
) -> str:
    # Most wheels that are built here are unpacked at once.
    level = int((config_settings or {}).get("compression", 1))
    with tempfile.TemporaryDirectory() as scratch:
        pure = Path(scratch, buildapi.build_wheel(scratch))
        try:
            command = native.assemble(Path(scratch, "native"), for_others=False)
            return wheel.add_command(pure, command, Path(wheel_directory), level).name
        except PackagingError as error:
            sys.exit(f"error: {error}")


def build_sdist(sdist_directory: str, config_settings: dict[str, str] | None = None) -> str:
    raise UnsupportedOperation("the command's source is outside this folder: build a wheel, or install from git")
