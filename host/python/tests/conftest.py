import subprocess
from types import SimpleNamespace

import pytest

import windlass
from support import TOKEN, Processes, write_workflow


@pytest.fixture
def processes():
    with Processes() as started:
        yield started


def listen(type):
    return {"listen": {"to": {"one": {"with": {"type": type}}}}, "output": {"as": ".[0]"}}


def write_project(folder):
    (folder / "windlass.toml").write_text("[workers]\nhold = {}\nsize = {}\n\n[tenants.acme]\n")
    write_workflow(folder, "hold", {"hold": {"call": "hold"}})
    write_workflow(folder, "size", {"size": {"call": "size"}})
    write_workflow(folder, "echo", {"echo": {"set": "${ . }"}}, labels={"group": "${ .group? }"})
    write_workflow(folder, "waiter", {"hear": listen("go")}, labels={"group": "${ .group }"})
    write_workflow(folder, "crowd", {"hear": listen("all")})
    write_workflow(folder, "slow", {"hear": listen("ask"), "pause": listen("go"), "answer": {"call": "reply"}})
    refusal = {"problem": {"status": "${ .refuse }", "detail": "no"}}
    account = {
        "hear": listen("add"),
        "refuse": {"if": ".refuse != null", "call": "reply", "with": refusal, "then": "hear"},
        "keep": {"set": {"sum": "${ $context.sum + .n }"}, "export": {"as": "."}},
        "answer": {"call": "reply", "then": "hear"},
    }
    write_workflow(folder, "account", account, queries={"the/sum": "${ $context.sum }"})
    problem = {"type": "https://example.com/broken", "status": 418, "detail": "out of tea"}
    write_workflow(folder, "broken", {"first": {"set": {"n": 1}}, "fail": {"raise": {"error": problem}}})


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """One `windlass serve` for all the tests that need no host of their own."""
    folder = tmp_path_factory.mktemp("served")
    write_project(folder)
    with Processes() as processes:
        url = processes.serve(folder)
        with windlass.Client(url, TOKEN) as client:
            yield SimpleNamespace(url=url, folder=folder, client=client)


@pytest.fixture
def client(served):
    return served.client


@pytest.fixture(scope="session")
def served_with_tls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    write_project(folder)
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -keyout key.pem -out cert.pem"
    names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), *names.split()], cwd=folder, check=True, capture_output=True)
    with Processes() as processes:
        url = processes.serve(folder, "--tls-cert", "cert.pem", "--tls-key", "key.pem")
        yield SimpleNamespace(url=url, certificate=folder / "cert.pem")
