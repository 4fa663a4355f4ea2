"""Workers for a host that runs on its own."""

import asyncio
import signal
import subprocess

import pytest

import windlass
from proxy import dead_host, proxy
from support import BINARY, PATIENCE, TOKEN, Held, until

app = windlass.App()


@app.activity
def size(length: int) -> str:
    return "x" * length


def make_token(served, activity):
    command = [BINARY, "token", "create", "--role", "worker", "--activity", activity]
    return subprocess.run(command, cwd=served.folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def token(served):
    return make_token(served, "hold")


@pytest.fixture
def start_worker(served, processes, token):
    return lambda silence=60, grace=0: processes.application(served.folder, "work", served.url, token, silence, grace)


def test_a_killed_workers_call_goes_to_another_with_its_key(client, start_worker, tmp_path):
    held = Held(tmp_path)
    instance = client.start("hold", held.input)
    doomed = start_worker()
    first = held.await_try(1)
    heir = start_worker()
    doomed.kill()
    second = held.await_try(2)
    assert (second["key"], second["attempt"], second["pid"]) == (first["key"], 1, heir.pid)
    held.release()
    assert instance.output() == heir.pid
    heir.terminate()
    assert heir.wait(PATIENCE) == 0


def test_a_frozen_workers_late_result_is_refused(client, start_worker, tmp_path):
    held = Held(tmp_path)
    frozen = start_worker(silence=1)
    instance = client.start("hold", held.input)
    held.await_try(1)
    frozen.send_signal(signal.SIGSTOP)
    heir = start_worker()
    until(lambda: held.tries()[-1]["pid"] == heir.pid)
    heir.send_signal(signal.SIGSTOP)
    held.release()
    frozen.send_signal(signal.SIGCONT)

    # It has had its say once it has run a later call, of which the heir gets at most some.
    (tmp_path / "later").mkdir()
    later = Held(tmp_path / "later")
    later.release()
    others = []
    until(lambda: others.append(client.start("hold", later.input)) or later.tries())
    until(lambda: any(other.state().output == frozen.pid for other in others))
    assert instance.state().status != "completed"
    heir.send_signal(signal.SIGCONT)
    assert instance.output() == heir.pid
    for other in others:
        other.output()
    for worker in (frozen, heir):
        worker.terminate()
        worker.wait(PATIENCE)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_worker_that_stops_gives_its_call_back_with_its_progress(client, start_worker, tmp_path, stop):
    held = Held(tmp_path)
    leaver = start_worker(grace=0)
    instance = client.start("hold", held.input)
    first = held.await_try(1)
    leaver.send_signal(stop)
    assert leaver.wait(PATIENCE) == 0

    heir = start_worker(grace=PATIENCE)
    second = held.await_try(2)
    assert (second["key"], second["attempt"], second["progress"]) == (first["key"], 1, {"by": leaver.pid})
    heir.send_signal(stop)
    held.release()
    assert heir.wait(PATIENCE) == 0
    assert instance.output() == heir.pid
    assert len(held.tries()) == 2


def test_a_worker_whose_token_is_refused_gives_up(served, token):
    with pytest.raises(windlass.Forbidden, match="`size`"):
        app.work(served.url, token)
    with pytest.raises(windlass.Unauthenticated):
        app.work(served.url, "wrong")
    with pytest.raises(windlass.Unauthenticated, match="this token is wrong"), app.worker(served.url, "wrong"):
        pass


def test_a_worker_fails_over_and_repeats_its_reports(served):
    with dead_host() as dead, proxy(served.url, 503, None, 421, "lose") as between:
        with app.worker([dead, between.url], TOKEN):
            assert served.client.run("size", 2, timeout=PATIENCE) == "xx"
        assert not between.fates


def test_a_report_that_a_proxy_refuses_fails_its_call_alone(served):
    instances = [served.client.start("size", length) for length in (1, 5000, 3)]
    with proxy(served.url, most_bytes=2000) as between, app.worker(between.url, TOKEN):
        states = [instance.wait(PATIENCE) for instance in instances]
    assert [state.output for state in states] == ["x", None, "xxx"]
    assert "could not be reported" in states[1].error["detail"]


def test_tls(served_with_tls):
    url, certificate = served_with_tls.url, served_with_tls.certificate

    async def main():
        async with app.worker(url, TOKEN, tls=certificate), windlass.AsyncClient(url, TOKEN, tls=certificate) as client:
            assert await client.run("size", 200_000) == "x" * 200_000
        with pytest.raises(windlass.Unreachable, match="certificate"):
            await windlass.AsyncClient(url, TOKEN).start("echo")

    asyncio.run(main())
    with windlass.Client(url, TOKEN, tls=certificate) as client:
        assert client.start("echo", 1).output() == 1
    with pytest.raises(windlass.Unreachable, match="certificate"):
        windlass.Client(url, TOKEN).start("echo")
