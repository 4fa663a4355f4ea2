"""The host as a child: its start, its death, and the processes that share it."""

import asyncio
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import pytest

import windlass
from support import PATIENCE, Held, is_alive, kill, until, write_workflow


@pytest.fixture
def folder(tmp_path, monkeypatch):
    write_workflow(tmp_path, "hold", {"hold": {"call": "hold"}})
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_refusal_has_its_place_and_help(folder):
    app = windlass.App()
    app.activity(lambda: None, name="holds")
    with pytest.raises(windlass.HostRefused) as refused, app.host("data", "hold.yaml"):
        pass
    (reason,) = refused.value.diagnostics
    assert reason.file.endswith("hold.yaml")
    assert '"call"' in (folder / "hold.yaml").read_text().splitlines()[reason.line - 1]
    assert "holds" in reason.help
    assert f"hold.yaml:{reason.line}:{reason.column}" in str(refused.value)


def test_a_missing_binary_is_a_refusal(folder, monkeypatch):
    monkeypatch.setenv("WINDLASS_BIN", str(folder / "missing"))
    with pytest.raises(windlass.HostRefused, match=r"cannot run .*missing"):
        windlass.App().host("data").start()


def test_async_activities_run_on_the_applications_loop_and_the_log_is_joined(folder, caplog, monkeypatch):
    monkeypatch.setenv("WINDLASS_LOG", "windlass=debug")
    caplog.set_level(logging.DEBUG, "windlass.host")
    app = windlass.App()
    loops = []

    @app.activity
    async def hold():
        loops.append(asyncio.get_running_loop())
        windlass.current_call().log("mind the gap")

    host = app.host("data", ["hold.yaml"])

    async def main():
        async with host as client:
            await client.run("hold")
        assert loops == [asyncio.get_running_loop()]

    asyncio.run(main())
    assert not is_alive(host.pid)
    (record,) = until(lambda: [record for record in caplog.records if "mind the gap" in record.getMessage()])
    assert (record.name, record.levelno) == ("windlass.host", logging.DEBUG)
    with pytest.raises(windlass.Unreachable, match="not running"):
        host.client.start("hold")


def test_a_killed_host_is_started_again_and_the_call_goes_on_from_its_progress(folder):
    app = windlass.App()
    keys = Queue()

    @app.activity
    def hold():
        call = windlass.current_call()
        if host.pid != first_child:
            return [call.idempotency_key, call.attempt, call.progress]
        instance = host.client.instance(call.instance)
        for row in (1, 2):
            saved = instance.state().updated_at
            call.heartbeat({"row": row})
            until(lambda saved=saved: instance.state().updated_at != saved)
        keys.put(call.idempotency_key)
        call.sleep(600)

    host = app.host("data", "hold.yaml")
    with ThreadPoolExecutor() as threads, host as client:
        first_child = host.pid
        os.chdir("/")
        output = threads.submit(client.run, "hold")
        key = keys.get(timeout=PATIENCE)
        kill(first_child)
        assert output.result(PATIENCE) == [key, 1, {"row": 2}]
        assert len(list(client.list())) == 1


def test_a_process_that_joins_removes_nothing_of_the_others(folder):
    write_workflow(folder, "other", {"say": {"set": {"said": True}}})
    app = windlass.App()
    app.activity(lambda: 7, name="hold")
    with app.host("data", "hold.yaml") as client:
        with windlass.App().host("data", "other.yaml") as joined:
            assert joined.run("other") == {"said": True}
        assert client.run("hold", timeout=PATIENCE) == 7
        with pytest.raises(windlass.Error, match="add the activity `late` before"):
            app.activity(lambda: 8, name="late")


def start_held(folder):
    """Through a third process on the folder, which has no activities and so takes no calls."""
    held = Held(folder)
    (folder / "declared.toml").write_text("[workers]\nhold = {}\n")
    with windlass.App().host("data", "hold.yaml", config="declared.toml") as client:
        client.start("hold", held.input, id="held")
    return held


def output_of_held():
    with windlass.App().host("data", "hold.yaml", config="declared.toml") as client:
        return client.instance("held").output(PATIENCE)


def test_a_killed_application_takes_its_host_along_and_another_takes_over(folder, processes):
    holder = processes.application(folder, "fork")
    forked, is_served = until(lambda: (folder / "forked").exists() and (folder / "forked").read_text().split())
    try:
        assert is_served == "True"
        held = start_held(folder)
        first = held.await_try(1)
        heir = processes.application(folder, "host")
        holder.kill()
        until(lambda: not is_alive(holder.said["host"]))
        assert is_alive(forked)
    finally:
        (folder / "leave").touch()
    second = held.await_try(2)
    assert (second["key"], second["attempt"], second["pid"]) == (first["key"], 1, heir.pid)
    held.release()
    assert output_of_held() == heir.pid


def test_a_forked_process_that_exits_leaves_the_host_running(folder, processes):
    (folder / "leave").touch()
    parent = processes.application(folder, "fork")
    forked, _ = until(lambda: (folder / "forked").exists() and (folder / "forked").read_text().split())
    until(lambda: not is_alive(forked))
    held = start_held(folder)
    held.release()
    assert output_of_held() == parent.pid
    assert is_alive(parent.said["host"])
