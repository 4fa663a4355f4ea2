"""Tar files that say nothing of the machine or the user that made them."""

from __future__ import annotations

import gzip
import io
import os
import tarfile
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

MADE_AT = int(os.environ.get("SOURCE_DATE_EPOCH") or time.time())


@dataclass(frozen=True)
class Entry:
    """A file, or with no `content` a folder."""

    name: str
    content: Path | bytes | None = None
    mode: int = 0o644
    owner: int = 0


def file(path: Path, at: str) -> Entry:
    return Entry(at, path, 0o755 if path.stat().st_mode & 0o100 else 0o644)


def folder(path: Path, at: str) -> list[Entry]:
    files = sorted(each for each in path.rglob("*") if each.is_file())
    return [file(each, f"{at}/{each.relative_to(path).as_posix()}") for each in files]


def write(path: Path, entries: Iterable[Entry], level: int) -> Path:
    with path.open("wb") as raw, gzip.GzipFile("", "wb", level, raw, mtime=0) as compressed:
        write_plain(compressed, entries)
    return path


def write_plain(stream: io.BufferedIOBase, entries: Iterable[Entry]) -> None:
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for entry in entries:
            header = tarfile.TarInfo(entry.name)
            header.mode = entry.mode
            header.mtime = MADE_AT
            header.uid = header.gid = entry.owner
            if entry.content is None:
                header.type = tarfile.DIRTYPE
                tar.addfile(header)
            else:
                content = entry.content.read_bytes() if isinstance(entry.content, Path) else entry.content
                header.size = len(content)
                tar.addfile(header, io.BytesIO(content))
