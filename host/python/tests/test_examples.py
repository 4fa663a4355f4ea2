"""The example, the manual's first program and the benchmark's driver all run."""

import json
import re
import shutil
import socket
import subprocess
import urllib.error
import urllib.request

import pytest

from support import PATIENCE, ROOT, until


def test_the_fastapi_application(processes, tmp_path):
    shutil.copytree(ROOT / "examples/fastapi", tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        descriptor = listener.fileno()
        server = processes.python(tmp_path, "-m", "uvicorn", "main:app", "--fd", descriptor, pass_fds=[descriptor])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/reports/"

    def request(method, path, body=None):
        data = body and json.dumps(body).encode()
        asked = urllib.request.Request(url + path, data, {"content-type": "application/json"}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asked, timeout=PATIENCE) as answer:
            return json.load(answer)

    sales = [
        {"day": "2027-01-02", "region": "north", "cents": 90000},
        {"day": "2027-01-03", "region": "south", "cents": -60000},
    ]
    request("PUT", "usual", {"sales": sales[:1]})
    request("PUT", "refund", {"sales": sales})
    report = {"byRegion": {"north": 90000, "south": -60000}, "bestDay": "2027-01-02", "largestRefund": 60000}
    assert request("POST", "refund/decision", {"approved": True}) == {**report, "approved": True}
    until(lambda: request("GET", "usual")["status"] == "completed")
    with pytest.raises(urllib.error.HTTPError, match="404"):
        request("GET", "missing")
    server.terminate()
    server.wait(PATIENCE)


def test_the_manuals_first_program(processes, tmp_path):
    page = (ROOT / "docs/python-applications.md").read_text()
    (tmp_path / "main.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    (tmp_path / "nightly.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    program = processes.python(tmp_path, "main.py", stdout=subprocess.PIPE)
    assert program.communicate(timeout=PATIENCE)[0] == "{'total': 5}\n"
    assert program.returncode == 0


def test_the_benchmarks_driver(processes, tmp_path):
    driver = processes.python(
        tmp_path, ROOT / "tests/bench/native/driver.py", stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    _ready, reply = driver.communicate("load Chain 4 0\n", PATIENCE)[0].splitlines()
    assert len(json.loads(reply.removeprefix("REPLY "))["ms"]) == 4
