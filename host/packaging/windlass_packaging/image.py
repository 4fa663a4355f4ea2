"""The container image: an OCI layout in a tar file, with the command, certificate authorities and no shell."""

from __future__ import annotations

import gzip
import hashlib
import io
import json
import re
import sys
import tempfile
import time
import zipfile
from pathlib import Path, PurePosixPath
from typing import Any

from . import PackagingError, checkout, executable, native, tarball
from .tarball import Entry

USER = 65532
HOME = "/var/lib/windlass"
PROJECT = "/project"
ARCHITECTURES = {"x64": "amd64", "arm64": "arm64"}
MEDIA_TYPE = "application/vnd.oci.image"


def write(command: native.Command, platform: executable.Platform, into: Path, level: int) -> Path:
    version = checkout.version()
    # Under `localhost`, a machine that has not loaded it asks no registry for a stranger's image.
    name = f"localhost/windlass:{version}"
    blobs: dict[str, bytes] = {}

    def add(kind: str, content: bytes) -> dict[str, Any]:
        descriptor = {"mediaType": f"{MEDIA_TYPE}.{kind}", "digest": _digest(content), "size": len(content)}
        blobs[_blob_name(descriptor)] = content
        return descriptor

    files = io.BytesIO()
    tarball.write_plain(files, _file_system(command, platform))
    layer = add("layer.v1.tar+gzip", gzip.compress(files.getvalue(), level, mtime=0))
    config = add("config.v1+json", _json(_config(platform, version, _digest(files.getvalue()))))
    manifest = add("manifest.v1+json", _document("manifest", config=config, layers=[layer]))
    manifest["annotations"] = {"io.containerd.image.name": name, "org.opencontainers.image.ref.name": version}
    # `docker load` reads this instead of the index, unless it keeps its images in containerd.
    for_docker = [{"Config": _blob_name(config), "RepoTags": [name], "Layers": [_blob_name(layer)]}]

    entries = [
        Entry("oci-layout", _json({"imageLayoutVersion": "1.0.0"})),
        Entry("index.json", _document("index", manifests=[manifest])),
        Entry("manifest.json", _json(for_docker)),
        *(Entry(blob, content) for blob, content in blobs.items()),
    ]
    path = into / f"windlass-{version}-{platform.name}.oci.tar"
    with path.open("wb") as archive:
        tarball.write_plain(archive, _with_folders(entries))
    return path


def _config(platform: executable.Platform, version: str, layer_digest: str) -> dict[str, Any]:
    created = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(tarball.MADE_AT))
    return {
        "created": created,
        "os": "linux",
        "architecture": ARCHITECTURES[platform.processor],
        "config": {
            # A number, since Kubernetes cannot tell from a name that it is not root.
            "User": f"{USER}:{USER}",
            "Entrypoint": ["/usr/local/bin/windlass"],
            "Cmd": ["serve"],
            "WorkingDir": PROJECT,
            "Env": ["PATH=/usr/local/bin", f"HOME={HOME}", "WINDLASS_LISTEN=0.0.0.0:7878"],
            "ExposedPorts": {"7878/tcp": {}},
            "Volumes": {HOME: {}},
            "Labels": {
                "org.opencontainers.image.title": "windlass",
                "org.opencontainers.image.version": version,
                "org.opencontainers.image.licenses": "MIT OR Apache-2.0",
            },
        },
        "rootfs": {"type": "layers", "diff_ids": [layer_digest]},
        "history": [{"created": created, "created_by": "make packages"}],
    }


def _file_system(command: native.Command, platform: executable.Platform) -> list[Entry]:
    entries = [
        *tarball.folder(command.prefix, at="usr/local"),
        *_certificate_authorities(),
        Entry("etc/passwd", f"root:x:0:0::/:/sbin/nologin\nwindlass:x:{USER}:{USER}::{HOME}:/sbin/nologin\n".encode()),
        Entry("etc/group", f"root:x:0:\nwindlass:x:{USER}:\n".encode()),
        Entry("etc/nsswitch.conf", b"passwd: files\ngroup: files\nhosts: files dns\n"),
        Entry("tmp", mode=0o1777),
        Entry(HOME.lstrip("/"), mode=0o700, owner=USER),
        # Not the user's, so that a store that nobody gave a volume is refused, and not lost with the container.
        Entry(PROJECT.lstrip("/"), mode=0o755),
    ]
    if platform.libc:
        entries += _shared_libraries(command.binary)
    return _with_folders(entries)


def _certificate_authorities() -> list[Entry]:
    """Mozilla's, from certifi. This machine's own list may trust authorities that the image's users do not."""
    with tempfile.TemporaryDirectory() as scratch:
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check"]
        checkout.run(*download, "--no-deps", "--only-binary=:all:", f"--dest={scratch}", "certifi")
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as certifi:
            licence = next(name for name in certifi.namelist() if name.endswith("/LICENSE"))
            return [
                Entry("etc/ssl/certs/ca-certificates.crt", certifi.read("certifi/cacert.pem")),
                Entry("usr/share/doc/ca-certificates/LICENSE", certifi.read(licence)),
            ]


def _shared_libraries(binary: Path) -> list[Entry]:
    """This machine's copies of what a binary that is not static needs, and of its loader."""
    try:
        listing = checkout.output_of("ldd", binary)
    except PackagingError as error:
        raise PackagingError(f"the image needs a static binary, or one that runs here: {error}") from None
    if "not found" in listing:
        raise PackagingError(f"the image needs libraries that this machine lacks:\n{listing}")
    paths = sorted(set(re.findall(r"(/\S+) \(0x", listing)))
    return [Entry(path.lstrip("/"), Path(path), 0o755) for path in paths]


def _with_folders(entries: list[Entry]) -> list[Entry]:
    """Sorted, and with each folder before what it holds."""
    parents = {str(parent) for entry in entries for parent in PurePosixPath(entry.name).parents} - {"."}
    by_name = {name: Entry(name, mode=0o755) for name in parents} | {entry.name: entry for entry in entries}
    return [by_name[name] for name in sorted(by_name)]


def _document(kind: str, **members: object) -> bytes:
    return _json({"schemaVersion": 2, "mediaType": f"{MEDIA_TYPE}.{kind}.v1+json", **members})


def _blob_name(descriptor: dict[str, Any]) -> str:
    return f"blobs/{descriptor['digest'].replace(':', '/')}"


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
