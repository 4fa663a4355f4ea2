"""What must be written in more than one file agrees."""

import json
import re
import unittest

from windlass_packaging import checkout, npm

TOP = json.loads((checkout.ROOT / "package.json").read_text())
NODE = json.loads((npm.SOURCE / "package.json").read_text())


class AgreementTest(unittest.TestCase):
    def test_the_top_package_json_stands_for_the_node_package(self) -> None:
        for key in [
            "name",
            "version",
            "license",
            "engines",
            "dependencies",
            "peerDependencies",
            "peerDependenciesMeta",
        ]:
            self.assertEqual(TOP.get(key), NODE.get(key), key)

        folder = npm.FROM_GIT.relative_to(checkout.ROOT)
        self.assertEqual(TOP["files"], [str(folder)])
        for key in ["main", "types", "exports", "bin"]:
            self.assertEqual(json.loads(json.dumps(TOP[key]).replace(f"{folder}/", "")), NODE[key], key)

    def test_every_package_has_the_workspaces_version(self) -> None:
        version = checkout.version()
        self.assertEqual(NODE["version"], version)
        self.assertIn(f'\nversion = "{version}"\n', (checkout.ROOT / "host/python/pyproject.toml").read_text())
        compose = (checkout.ROOT / "examples/production/compose.yaml").read_text()
        self.assertEqual(re.findall(r"localhost/windlass:(\S+)", compose), [version])
