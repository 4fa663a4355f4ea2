"""Where the `windlass` command is."""

import os
import shutil
from importlib import metadata
from pathlib import Path

from ._errors import Diagnostic, HostRefused


def find_binary() -> str:
    """$WINDLASS_BIN, or else the command that was installed with this package, wherever the installer has put it."""
    if named := os.environ.get("WINDLASS_BIN"):
        return os.path.abspath(shutil.which(named) or named)
    site = Path(__file__).parent.parent
    for distribution in metadata.distributions(name="windlass-workflows", path=[str(site)]):
        for file in distribution.files or []:
            if file.parts[-2:] == ("bin", "windlass") and (site / file).is_file():
                return str((site / file).resolve())
    # `pip install --target` moves the command here after it has written the list of files.
    if (site / "bin/windlass").is_file():
        return str(site / "bin/windlass")
    advice = "install the wheel of windlass-workflows, or name the command in WINDLASS_BIN"
    raise HostRefused([Diagnostic("this copy of the package has no `windlass` command", help=advice)])
