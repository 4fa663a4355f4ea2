"""Writes windlass's packages. docs/installing.md describes them."""

from __future__ import annotations

import argparse
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from windlass_packaging import PackagingError, checkout, executable, image, native, npm, tarball, wheel


def write_archive(command: native.Command, platform: executable.Platform, into: Path, level: int) -> Path:
    name = f"windlass-{checkout.version()}-{platform.name}"
    return tarball.write(into / f"{name}.tar.gz", tarball.folder(command.prefix, at=name), level)


def write_all(into: Path, level: int) -> None:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        command = native.assemble(Path(scratch, "native"), for_others=True)
        platform = executable.platform_of(command.binary)
        # A failure leaves no half of a set in `into`.
        fresh = Path(scratch, "packages")
        fresh.mkdir()

        jobs = [
            pool.submit(npm.write_library, fresh, level),
            pool.submit(wheel.write, command, fresh, level),
            pool.submit(npm.write_command, command, platform, fresh, level),
            pool.submit(write_archive, command, platform, fresh, level),
        ]
        if platform.system == "linux":
            jobs.append(pool.submit(image.write, command, platform, fresh, level))
        packages = [job.result() for job in jobs]

        into.mkdir(parents=True, exist_ok=True)
        # An earlier wheel may have another tag, and pip could prefer it to this one.
        for earlier in into.glob(f"windlass_workflows-*{platform.wheel_family}*_{platform.wheel_processor}.whl"):
            earlier.unlink()
        for package in packages:
            print(shutil.move(package, into / package.name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    everything = commands.add_parser("all", help="write every package for the binary's platform")
    everything.add_argument("--into", type=Path, default=checkout.ROOT / "dist")
    everything.add_argument("--compression", type=int, choices=range(10), default=6)
    commands.add_parser("npm-from-git", help="prepare what the repository's own package.json installs")
    arguments = parser.parse_args()

    try:
        if arguments.command == "all":
            write_all(arguments.into, arguments.compression)
        else:
            npm.prepare_from_git()
    except PackagingError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
