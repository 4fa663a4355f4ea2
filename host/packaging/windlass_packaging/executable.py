"""Where a binary runs, read from the binary: WINDLASS_BIN may come from another machine."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from . import PackagingError

ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
ELF_PROCESSORS = {62: "x64", 183: "arm64"}
PT_LOAD, PT_DYNAMIC, PT_INTERP = 1, 2, 3
DT_NEEDED, DT_STRTAB, DT_VERNEED = 1, 5, 0x6FFFFFFE

MACH_O_64 = b"\xcf\xfa\xed\xfe"
MACH_O_PROCESSORS = {0x01000007: "x64", 0x0100000C: "arm64"}
LC_VERSION_MIN_MACOSX, LC_BUILD_VERSION = 0x24, 0x32

# What every Linux with glibc has. A binary that needs more gets a tag that promises nothing.
MANYLINUX_LIBRARY = re.compile(r"(libc|libm|libdl|librt|libutil|libpthread|libgcc_s|ld-linux-[\w-]+)\.so\.\d")
# The oldest glibc that Rust supports.
OLDEST_GLIBC_MINOR = 17


@dataclass(frozen=True)
class Platform:
    """`system`, `processor` and `libc` are in npm's words. A static binary needs no `libc`."""

    system: str
    processor: str
    libc: str | None
    wheel_systems: list[str]

    @property
    def name(self) -> str:
        return f"{self.system}-{self.processor}"

    @property
    def wheel_family(self) -> str:
        return "macosx" if self.system == "darwin" else "linux"

    @property
    def wheel_processor(self) -> str:
        if self.processor == "x64":
            return "x86_64"
        return "arm64" if self.system == "darwin" else "aarch64"

    @property
    def wheel_tags(self) -> list[str]:
        return sorted(f"{system}_{self.wheel_processor}" for system in self.wheel_systems)


def platform_of(binary: Path) -> Platform:
    data = binary.read_bytes()
    try:
        if data.startswith(ELF_64_LITTLE_ENDIAN):
            return _linux(data)
        if data.startswith(MACH_O_64):
            return _macos(data)
    except (struct.error, LookupError, ValueError, OverflowError):
        pass
    raise PackagingError("the binary is not a whole Linux or macOS executable for x86-64 or ARM64: check WINDLASS_BIN")


class _Segment(NamedTuple):
    kind: int
    offset: int
    address: int
    size: int


@dataclass
class _Needs:
    libraries: list[str] = field(default_factory=list)
    versions: list[str] = field(default_factory=list)


def _linux(data: bytes) -> Platform:
    machine, table, entry_size, entries = struct.unpack_from("<18xH12xQ14xHH", data)
    processor = ELF_PROCESSORS[machine]
    segments = [_Segment(*struct.unpack_from("<I4xQQ8xQ", data, table + n * entry_size)) for n in range(entries)]
    if max(segment.offset + segment.size for segment in segments) > len(data):
        raise ValueError("it is cut short")
    by_kind = {segment.kind: segment for segment in segments}

    if PT_INTERP not in by_kind:
        return Platform("linux", processor, None, ["manylinux_2_17", "manylinux2014", "musllinux_1_1"])
    needs = _needs(data, segments, by_kind[PT_DYNAMIC])
    if "ld-musl" in _text(data, by_kind[PT_INTERP].offset):
        is_portable = all(library.startswith("libc.") for library in needs.libraries)
        return Platform("linux", processor, "musl", ["musllinux_1_2" if is_portable else "linux"])
    return Platform("linux", processor, "glibc", [_glibc_system(needs)])


def _needs(data: bytes, segments: list[_Segment], dynamic: _Segment) -> _Needs:
    def offset_of(address: int) -> int:
        for segment in segments:
            if segment.kind == PT_LOAD and 0 <= address - segment.address < segment.size:
                return segment.offset + address - segment.address
        raise ValueError("an address is in no segment")

    entries = list(struct.iter_unpack("<QQ", data[dynamic.offset : dynamic.offset + dynamic.size]))
    by_tag = dict(entries)
    strings = offset_of(by_tag[DT_STRTAB])
    needs = _Needs([_text(data, strings + value) for tag, value in entries if tag == DT_NEEDED])
    if DT_VERNEED not in by_tag:
        return needs

    library = offset_of(by_tag[DT_VERNEED])
    while True:
        count, to_version, to_next_library = struct.unpack_from("<2xH4xII", data, library)
        version = library + to_version
        for _ in range(count):
            name, to_next_version = struct.unpack_from("<8xII", data, version)
            needs.versions.append(_text(data, strings + name))
            version += to_next_version
        if to_next_library == 0:
            return needs
        library += to_next_library


def _glibc_system(needs: _Needs) -> str:
    if not all(MANYLINUX_LIBRARY.fullmatch(library) for library in needs.libraries):
        return "linux"
    minor = OLDEST_GLIBC_MINOR
    for version in needs.versions:
        if numbered := re.match(r"GLIBC_2\.(\d+)", version):
            minor = max(minor, int(numbered[1]))
        elif version == "GLIBC_ABI_DT_RELR":
            minor = max(minor, 36)
        elif version.startswith("GLIBC_"):
            return "linux"
    return f"manylinux_2_{minor}"


def _text(data: bytes, offset: int) -> str:
    return data[offset : data.index(0, offset)].decode()


def _macos(data: bytes) -> Platform:
    processor, commands = struct.unpack_from("<4xI8xI", data)
    offset = 32
    for _ in range(commands):
        kind, size = struct.unpack_from("<II", data, offset)
        if kind in (LC_BUILD_VERSION, LC_VERSION_MIN_MACOSX):
            minor, major = struct.unpack_from("<xBH", data, offset + (12 if kind == LC_BUILD_VERSION else 8))
            # From macOS 11 on, installers know only whole versions.
            if major >= 11 and minor > 0:
                major, minor = major + 1, 0
            return Platform("darwin", MACH_O_PROCESSORS[processor], None, [f"macosx_{major}_{minor}"])
        if size == 0:
            break
        offset += size
    raise ValueError("it names no oldest macOS")
