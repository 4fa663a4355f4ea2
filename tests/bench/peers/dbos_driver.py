"""dbos_driver.py DATABASE_URL: DBOS Transact for Python, runtime and client in one process."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from dbos import DBOS, SetWorkflowID

from protocol import STEPS, Doc, announce_step, doc, reply


@DBOS.step()
def bump(d: Doc) -> Doc:
    if d["sleep_ms"]:
        announce_step(d)
        time.sleep(d["sleep_ms"] / 1e3)
    return {**d, "n": d["n"] + 1}


@DBOS.workflow()
def chain(d: Doc) -> Doc:
    for _ in range(STEPS):
        d = bump(d)
    return d


@DBOS.workflow()
def child(d: Doc) -> Doc:
    output: Doc = bump(d)
    return output


@DBOS.workflow()
def parent(d: Doc) -> Doc:
    for _ in range(STEPS):
        d = child(d)
    return d


FLOWS = {"Chain": chain, "Parent": parent}


def load(flow: str, inflight: int, seconds: float) -> None:
    tag = time.time_ns() // 10**6 % 10**8
    began = time.perf_counter()

    def run_lane(lane: int) -> list[float]:
        ms: list[float] = []
        while not ms or time.perf_counter() - began < seconds:
            id = f"{tag}-{lane}-{len(ms)}"
            started = time.perf_counter()
            with SetWorkflowID(id):
                output = FLOWS[flow](doc(id))
            ms.append((time.perf_counter() - started) * 1e3)
            assert output == doc(id, STEPS), output
        return ms

    with ThreadPoolExecutor(inflight) as threads:
        ms = [latency for lane in threads.map(run_lane, range(inflight)) for latency in lane]
    reply(elapsed_s=time.perf_counter() - began, ms=ms)


def begin(count: int, sleep_ms: int) -> None:
    for index in range(count):
        with SetWorkflowID(f"r{index}"):
            DBOS.start_workflow(chain, doc(f"r{index}", 0, sleep_ms))
    reply()


def collect(count: int, sleep_ms: int) -> None:
    for index in range(count):
        output = DBOS.retrieve_workflow(f"r{index}").get_result()
        assert output == doc(f"r{index}", STEPS, sleep_ms), output
    reply()


def main() -> None:
    config: dict[str, object] = {
        "name": "peers",
        "system_database_url": sys.argv[1],
        "log_level": "WARNING",
        "enable_otlp": False,
    }
    if "POOL" in os.environ:
        config["sys_db_pool_size"] = int(os.environ["POOL"])
    DBOS(config=config)
    DBOS.launch()
    reply()
    for line in sys.stdin:
        match line.split():
            case ["load", flow, inflight, seconds]:
                load(flow, int(inflight), float(seconds))
            case ["begin", count, sleep_ms]:
                begin(int(count), int(sleep_ms))
            case ["collect", count, sleep_ms]:
                collect(int(count), int(sleep_ms))
            case _:
                sys.exit(f"unknown command: {line}")
    DBOS.destroy()


if __name__ == "__main__":
    main()
