"""What is measured on a running engine."""

import re
import signal
import threading
import time

from peers import Peer
from processes import Process, Run

STEPS = 10

Figures = dict[str, object]


def closed_loop(peer: Peer, flow: str, inflight: int, seconds: float) -> Figures:
    peer.client.ask(f"load {flow} {min(inflight, 8)} 1")  # warm up
    peak, done = {process.name: 0 for process in peer.processes}, threading.Event()

    def sample() -> None:
        while not done.wait(1):
            for process in peer.processes:
                peak[process.name] = max(peak[process.name], process.memory_mb())

    threading.Thread(target=sample, daemon=True).start()
    cpu_before = {process: process.cpu_s() for process in (*peer.processes, peer.client)}
    reply = peer.client.ask(f"load {flow} {inflight} {seconds}")
    done.set()
    ms, elapsed = sorted(reply["ms"]), reply["elapsed_s"]
    return {
        "inflight": inflight,
        "completed": len(ms),
        "elapsed_s": round(elapsed, 1),
        "workflows_per_s": round(len(ms) / elapsed, 2),
        "steps_per_s": round(STEPS * len(ms) / elapsed),
        "p50_ms": round(ms[len(ms) // 2], 1),
        "p99_ms": round(ms[len(ms) * 99 // 100], 1),
        "peak_pss_mb": peak,
        "cores": {process.name: round((process.cpu_s() - cpu) / elapsed, 2) for process, cpu in cpu_before.items()},
    }


def count_syncs(run: Run, peer: Peer) -> Figures:
    """Count sync calls under strace while workflows run one at a time."""
    trace = run.folder / "strace.txt"
    traced = [f"-p{pid}" for process in peer.processes for pid in process.pids()]
    argv = ["strace", "-f", "-e", "trace=fsync,fdatasync", "-o", trace, *traced]
    tracer = Process(run, "strace", argv, stop_signal=signal.SIGINT)
    time.sleep(0.5)
    completed = len(peer.client.ask("load Chain 1 2")["ms"])
    if tracer.exited():
        raise RuntimeError("strace exited")
    tracer.stop()
    syncs = len(re.findall(r"sync\(", trace.read_text()))
    return {"completed": completed, "syncs_per_workflow": round(syncs / completed, 2)}


def recover(run: Run, peer: Peer, inflight: int = 16, sleep_ms: int = 200) -> Figures:
    """SIGKILL the worker about half way through some slow workflows and restart it at once."""
    worker = peer.worker
    peer.client.ask(f"begin {inflight} {sleep_ms}")
    deadline = time.monotonic() + run.timeout_s
    while len(worker.steps) < 4.5 * inflight and time.monotonic() < deadline:
        time.sleep(0.002)
    killed = time.monotonic()
    worker.stop()
    reborn = Process(run, "worker", worker.argv, worker.env).ready()
    (reborn if peer.client is worker else peer.client).ask(f"collect {inflight} {sleep_ms}")
    finished = time.monotonic()
    resumed: dict[str, float] = {}
    for step in reborn.steps:
        resumed.setdefault(step.workflow, step.at - killed)
    return {
        "inflight": inflight,
        "resumed": len(resumed),
        "first_resumed_s": round(min(resumed.values()), 2),
        "all_resumed_s": round(max(resumed.values()), 2),
        "all_done_s": round(finished - killed, 2),
        "steps_run_twice": len(worker.steps) + len(reborn.steps) - STEPS * inflight,
    }
