"""How each engine is started on a fresh store."""

import json
import os
import shlex
import shutil
import signal
import socket
import tomllib
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib import metadata
from pathlib import Path

from processes import HOST, Process, Run

HERE = Path(__file__).resolve().parent
INSTALLED = Path(os.environ.get("PEERS_DIR") or Path(os.environ.get("TMPDIR") or "/tmp") / "peers").resolve()
NODE_MODULES = INSTALLED / "npm/node_modules"
PYTHON = INSTALLED / "venv/bin/python"
RUST_DRIVER = INSTALLED / "rust/target/release/restate_driver"


@dataclass
class Peer:
    """A running engine. An embedded worker is its own client."""

    version: str
    server: Process | None
    worker: Process
    client: Process

    @property
    def processes(self) -> list[Process]:
        """What counts as the engine: a separate client does not."""
        return [process for process in (self.server, self.worker) if process]


@dataclass
class Driver:
    """The workflows on one SDK. The address of its server or its own is appended to `argv`."""

    sdk: str
    argv: list[object]
    env: dict[str, str] = field(default_factory=dict)

    def start(self, run: Run, address: str) -> Process:
        return Process(run, "worker", [*self.argv, address], self.env).ready()


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server((HOST, 0)) for _ in range(count)]
    ports = [bound.getsockname()[1] for bound in sockets]
    for bound in sockets:
        bound.close()
    return ports


def http(url: str, body: object = None) -> None:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"content-type": "application/json"})
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30).read()


def npm_version(name: str) -> str:
    return str(json.loads((NODE_MODULES / name / "package.json").read_text())["version"])


def pip_version(name: str) -> str:
    folders = [str(folder) for folder in INSTALLED.glob("venv/lib/*/site-packages")]
    return next(iter(metadata.distributions(name=name, path=folders))).version


def crate_version(name: str) -> str:
    crates = tomllib.loads((INSTALLED / "rust/Cargo.lock").read_text())["package"]
    return next(str(crate["version"]) for crate in crates if crate["name"] == name)


def command(run: Run) -> Peer:
    """Any embedded engine: $DRIVER is run in an empty folder and speaks the line protocol."""
    worker = Process(run, "worker", shlex.split(os.environ["DRIVER"])).ready()
    return Peer("as built", None, worker, worker)


def restate_rust() -> Driver:
    return Driver(f"Rust SDK {crate_version('restate-sdk')}", [RUST_DRIVER, "worker"])


def restate_python() -> Driver:
    return Driver(f"Python SDK {pip_version('restate-sdk')}", [PYTHON, HERE / "restate_driver.py"])


def restate_typescript() -> Driver:
    sdk = f"TypeScript SDK {npm_version('@restatedev/restate-sdk')}"
    env = {"NODE_PATH": str(NODE_MODULES), "RESTATE_LOGGING": "WARN"}
    return Driver(sdk, [INSTALLED / "node/bin/node", HERE / "restate_driver.cjs"], env)


def restate(find_driver: Callable[[], Driver], run: Run) -> Peer:
    driver = find_driver()
    fabric, ingress, admin, service = free_ports(4)
    binary = next(NODE_MODULES.glob("@restatedev/restate-server-*/bin/restate-server"))
    listen = ["--listen-mode", "tcp", "--bind-ip", HOST, "--advertised-host", HOST, "--bind-port", fabric]
    settings = {
        "RESTATE_INGRESS__BIND_ADDRESS": f"{HOST}:{ingress}",
        "RESTATE_ADMIN__BIND_ADDRESS": f"{HOST}:{admin}",
        "RESTATE_DEFAULT_NUM_PARTITIONS": "4",
        "RESTATE_LOG_FILTER": "warn",
    }
    server = Process(run, "server", [binary, "--no-logo", *listen, "--base-dir", run.folder / "data"], settings)
    worker = driver.start(run, f"{HOST}:{service}")
    run.until(lambda: http(f"http://{HOST}:{admin}/deployments", {"uri": f"http://{HOST}:{service}"}))
    run.until(lambda: http(f"http://{HOST}:{ingress}/restate/health"))
    client = Process(run, "client", [RUST_DRIVER, "client", f"http://{HOST}:{ingress}"]).ready()
    version = f"server {npm_version('@restatedev/restate-server')}, {driver.sdk}"
    return Peer(version, server, worker, client)


def postgres(run: Run) -> tuple[str, Process, str]:
    """Start a server, and return its version, its process and a URL."""
    (port,), data, tools = free_ports(1), run.folder / "data", INSTALLED / "pg/bin"
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    data.mkdir()
    if user:
        run.folder.chmod(0o755)
        shutil.chown(data, user)
    run.output(tools / "initdb", "-D", data, "-U", "bench", "-A", "trust", "-E", "UTF8", user=user)
    settings = [f"--listen_addresses={HOST}", f"--port={port}", "--unix_socket_directories=", "--shared_buffers=256MB"]
    server = Process(run, "server", [tools / "postgres", "-D", data, *settings], stop_signal=signal.SIGQUIT, user=user)
    run.until(lambda: run.output(tools / "pg_isready", "-h", HOST, "-p", port, "-U", "bench"))
    version = "PostgreSQL " + run.output(tools / "postgres", "--version").split()[-1]
    return version, server, f"postgresql://bench:unused@{HOST}:{port}/peers?sslmode=disable"


def dbos_python() -> Driver:
    return Driver(f"dbos (Python) {pip_version('dbos')}", [PYTHON, HERE / "dbos_driver.py"])


def dbos_typescript() -> Driver:
    sdk = f"dbos-sdk (TypeScript) {npm_version('@dbos-inc/dbos-sdk')}"
    return Driver(sdk, ["node", HERE / "dbos_driver.cjs"], {"NODE_PATH": str(NODE_MODULES)})


def dbos(find_driver: Callable[[], Driver], run: Run) -> Peer:
    driver = find_driver()
    version, server, url = postgres(run)
    worker = driver.start(run, url)
    return Peer(f"{driver.sdk}, {version}", server, worker, worker)


PEERS: dict[str, Callable[[Run], Peer]] = {
    "command": command,
    "restate": partial(restate, restate_rust),
    "restate-py": partial(restate, restate_python),
    "restate-ts": partial(restate, restate_typescript),
    "dbos-py-pg": partial(dbos, dbos_python),
    "dbos-ts-pg": partial(dbos, dbos_typescript),
}
