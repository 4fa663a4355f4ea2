#!/usr/bin/env python3
"""Start one peer on a fresh store, run one workload, stop it, and print one line of JSON."""

import argparse
import json
import os
import re
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from peers import INSTALLED, PEERS
from processes import Run
from workloads import Figures, closed_loop, count_syncs, recover

ISOLATED = "PEERS_HAVE_ONLY_LOOPBACK"


def measure(run: Run, args: argparse.Namespace) -> Figures:
    began = time.monotonic()
    peer = PEERS[args.peer](run)
    peer.client.ask("load Chain 1 0")
    startup_s = round(time.monotonic() - began, 2)
    result: Figures = {"peer": args.peer, "version": peer.version, "workload": args.workload, "startup_s": startup_s}
    time.sleep(0.5)
    result["idle_pss_mb"] = {process.name: process.memory_mb() for process in peer.processes}
    match args.workload:
        case "W1":
            result |= closed_loop(peer, "Chain", args.inflight, args.seconds)
        case "W2":
            result |= closed_loop(peer, "Chain", 1, args.seconds)
        case "W3":
            result |= closed_loop(peer, "Parent", args.inflight, args.seconds)
        case "W4":
            result |= closed_loop(peer, "Keyed", args.inflight, args.seconds)
        case "fsync":
            result |= count_syncs(run, peer)
        case "recovery":
            result |= recover(run, peer)
    settings = [name for process in peer.processes for name in (*process.env, "POOL", "RECORDS")]
    if overrides := {name: os.environ[name] for name in settings if name in os.environ}:
        result["overrides"] = overrides
    return result


def show_logs(folder: Path) -> None:
    for log in folder.glob("*.log"):
        text = log.read_text()
        panics = re.findall(r"panicked at .*\n.*", text)[:3]
        print(f"--- {log.name}", text[-1500:], *panics, sep="\n", file=sys.stderr)


def begin_again_with_only_loopback() -> None:
    """Restate's server asks GitHub for its newest version, and no setting stops that."""
    namespace = ["unshare", "--net", "--map-current-user", "--keep-caps"]
    loopback = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    os.execvpe("unshare", [*namespace, *loopback, sys.executable, *sys.argv], os.environ | {ISOLATED: "1"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("workload", choices=["W1", "W2", "W3", "W4", "fsync", "recovery"])
    parser.add_argument("--inflight", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--timeout", type=float, default=120, help="longest wait for a driver's reply")
    args = parser.parse_args()
    if args.peer == "command" and not os.environ.get("DRIVER"):
        parser.error("set DRIVER to the command that starts the driver")
    if args.peer.startswith("restate") and ISOLATED not in os.environ:
        begin_again_with_only_loopback()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    INSTALLED.mkdir(parents=True, exist_ok=True)
    run = Run(Path(tempfile.mkdtemp(prefix="run-", dir=INSTALLED)), args.timeout)
    try:
        print(json.dumps(measure(run, args)))
    except Exception:
        show_logs(run.folder)
        raise
    finally:
        run.stop()
        shutil.rmtree(run.folder, ignore_errors=True)


if __name__ == "__main__":
    main()
