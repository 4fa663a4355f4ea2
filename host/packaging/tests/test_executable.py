"""A wheel's tag is true of its binary. The binaries are real, from cc and from zig."""

import os
import random
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from windlass_packaging import PackagingError
from windlass_packaging.executable import platform_of


class TagTest(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def compile(self, *compiler: str, source: str = "int main(void) { return 0; }") -> Path:
        if shutil.which(compiler[0]) is None and not os.environ.get("CI"):
            self.skipTest(f"it needs {compiler[0]}")
        (self.folder / "main.c").write_text(source)
        subprocess.run([*compiler, "main.c", "-o", "main"], cwd=self.folder, check=True)
        return self.folder / "main"

    def bare(self, target: str, *options: str) -> Path:
        """Without a C library, which zig would take long to build."""
        source = "void _start(void) {} int main(void) { return 0; }"
        return self.compile("python-zig", "cc", "-target", target, "-nostdlib", "-s", *options, source=source)

    def native(self, *options: str) -> Path:
        if not shutil.which("ldd"):
            self.skipTest("it needs Linux")
        return self.compile("cc", *options)

    def test_a_static_binary_runs_with_any_libc(self) -> None:
        platform = platform_of(self.bare("aarch64-linux-none", "-static"))
        self.assertEqual((platform.name, platform.libc), ("linux-arm64", None))
        expected = ["manylinux2014_aarch64", "manylinux_2_17_aarch64", "musllinux_1_1_aarch64"]
        self.assertEqual(platform.wheel_tags, expected)

    def test_a_static_binary_may_relocate_itself_as_rusts_does(self) -> None:
        self.assertIsNone(platform_of(self.native("-static-pie")).libc)

    def test_a_dynamic_binary_needs_the_newest_glibc_that_objdump_lists(self) -> None:
        binary = self.native()
        listing = subprocess.check_output(["objdump", "-p", binary], text=True)
        newest = max(17, *map(int, re.findall(r"GLIBC_2\.(\d+)", listing)))
        platform = platform_of(binary)
        self.assertEqual((platform.libc, platform.wheel_systems), ("glibc", [f"manylinux_2_{newest}"]))

    def test_a_binary_that_needs_another_library_promises_nothing(self) -> None:
        shutil.move(self.native("-shared"), self.folder / "libown.so")
        self.assertEqual(platform_of(self.native("-Wl,--no-as-needed", "-L.", "-lown")).wheel_systems, ["linux"])

    def test_a_binary_for_musls_loader_is_not_for_glibc(self) -> None:
        platform = platform_of(self.native("-Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1"))
        self.assertEqual((platform.libc, platform.wheel_systems), ("musl", ["musllinux_1_2"]))

    def test_macos_is_rounded_up_to_a_version_that_installers_know(self) -> None:
        for target, name, tag in [
            ("aarch64-macos.11.0", "darwin-arm64", "macosx_11_0_arm64"),
            ("aarch64-macos.13.3", "darwin-arm64", "macosx_14_0_arm64"),
            ("x86_64-macos.10.13", "darwin-x64", "macosx_10_13_x86_64"),
        ]:
            with self.subTest(target):
                platform = platform_of(self.bare(target))
                self.assertEqual((platform.name, platform.wheel_tags), (name, [tag]))

    def test_what_is_no_whole_binary_is_refused(self) -> None:
        binary = self.native()
        for content in [b"", b"#!/bin/sh\n", binary.read_bytes()[:5000]]:
            binary.write_bytes(content)
            self.assertRaises(PackagingError, platform_of, binary)

    def test_damage_gives_a_platform_or_a_refusal(self) -> None:
        chance = random.Random(1)
        damaged = self.folder / "damaged"
        for whole in [self.native().read_bytes(), self.bare("aarch64-macos.11.0").read_bytes()]:
            refused = 0
            for _ in range(300):
                data = bytearray(whole)
                for _ in range(20):
                    data[chance.randrange(1600)] = chance.choice([0, 255, chance.randrange(256)])
                damaged.write_bytes(data)
                try:
                    platform_of(damaged)
                except PackagingError:
                    refused += 1
            self.assertIn(refused, range(1, 300))
