"""A process for the tests to kill: `work URL TOKEN SILENCE GRACE`, `host` or `fork`."""

import json
import os
import sys
import time
from pathlib import Path
from typing import TypedDict

import windlass

app = windlass.App()


class Files(TypedDict):
    tries: str
    release: str


@app.activity
def hold(files: Files) -> int:
    call = windlass.current_call()
    call.heartbeat({"by": os.getpid()})
    this_try = {"pid": os.getpid(), "key": call.idempotency_key, "attempt": call.attempt, "progress": call.progress}
    with open(files["tries"], "a") as tries:
        tries.write(json.dumps(this_try) + "\n")
    while not Path(files["release"]).exists():
        call.sleep(0.03)
    return os.getpid()


def say(**facts: object) -> None:
    print(json.dumps(facts), flush=True)


match sys.argv[1:]:
    case ["work", url, token, silence, grace]:
        say()
        app.work(url, token, silence=float(silence), grace=float(grace))
    case [mode]:
        host = app.host("data", "hold.yaml")
        with host as client:
            listed = len(list(client.list()))
            if mode == "fork" and os.fork() == 0:
                with open("forked", "w") as result:
                    result.write(f"{os.getpid()} {len(list(client.list())) == listed}")
                while not Path("leave").exists():
                    time.sleep(0.03)
                sys.exit()
            say(host=host.pid)
            time.sleep(600)
