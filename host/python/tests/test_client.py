import asyncio
import pickle
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

import windlass
from proxy import dead_host, proxy
from support import TOKEN, until


def test_a_start_with_an_id_happens_once(client):
    assert client.start("echo", {"n": 1}, id="once").output() == {"n": 1}
    assert client.run("echo", {"n": 1}, id="once") == {"n": 1}
    with pytest.raises(windlass.Conflict):
        client.start("echo", {"n": 2}, id="once")
    assert client.run("echo", {"n": 2}, id="once", reuse=True) == {"n": 2}
    assert client.instance("once").state().run == 2


def test_no_input_is_an_empty_object_and_none_is_null(client):
    assert client.run("echo") == {}
    assert client.run("echo", None) is None


@pytest.mark.parametrize("id", ["a/b?c=d&e#f", "100% + 1", "../a", "%2F", "naïve ☃"])
def test_an_id_stays_text(client, id):
    assert client.start("echo", [id], id=id).id == id
    assert client.instance(id).output() == [id]


def test_numbers_keep_their_digits(client):
    output = client.run("echo", {"large": 10**40 + 1, "exact": Decimal("12345678901234567.89"), "plain": 0.1})
    assert output["large"] == 10**40 + 1
    assert Decimal(str(output["exact"])) == Decimal("12345678901234567.89")
    assert type(output["plain"]) is float
    passed_on = pickle.loads(pickle.dumps(output))
    assert str(client.run("echo", passed_on)["exact"]) == "12345678901234567.89"


def test_events_requests_and_queries(client):
    receipt = client.send_or_start("account", "ada", "add", {"n": 2}, event_id="e-1")
    assert (receipt.started, receipt.instance) == (True, "ada")
    ada = client.instance("ada")
    assert ada.send("add", {"n": 2}, event_id="e-1").duplicate
    assert ada.ask("add", {"n": 3}) == {"sum": 5}
    assert ada.query("the/sum") == 5
    with pytest.raises(windlass.RequestNotTaken):
        ada.ask("other", timeout=0.05)


@pytest.mark.parametrize("status", [404, 422, 503])
def test_a_workflows_refusal_is_not_taken_for_the_hosts(served, status):
    with proxy(served.url) as between, pytest.raises(windlass.RequestRefused) as refused:
        windlass.Client(between.url, TOKEN).start("account").ask("add", {"refuse": status})
    assert (refused.value.status, refused.value.detail) == (status, "no")
    assert len(between.seen) == 2


def test_a_reply_that_is_pending_can_be_waited_for(client):
    slow = client.start("slow")
    until(lambda: slow.state().status == "waiting")
    with pytest.raises(windlass.ReplyPending) as pending:
        slow.ask("ask", timeout=1)
    slow.send("go", "done")
    assert slow.ask("ask", event_id=pending.value.event_id) == "done"


def test_a_request_that_an_instance_leaves_unanswered(client):
    with pytest.raises(windlass.RequestUnanswered):
        client.start("waiter").ask("go")


def test_a_wait_that_runs_out_leaves_the_instance_alone(client):
    waiter = client.start("waiter")
    with pytest.raises(windlass.WaitTimeout):
        waiter.output(timeout=0.05)
    waiter.send("go", 7)
    assert waiter.output() == 7


def test_a_wait_is_made_of_as_many_requests_as_it_takes(client, monkeypatch):
    monkeypatch.setattr("windlass._instance.LONGEST_HOLD", 0.02)
    monkeypatch.setattr("windlass._client.LONGEST_HOLD", 0.02)
    assert client.run("echo", 1, at=timedelta(seconds=0.2)) == 1


def test_the_operators_actions(client):
    waiter = client.start("waiter")
    waiter.suspend()
    with pytest.raises(windlass.InstanceSuspended):
        waiter.output()
    waiter.resume()
    assert waiter.migrate(dry_run=True).current == 1
    waiter.cancel()
    with pytest.raises(windlass.InstanceCancelled):
        waiter.output()
    waiter.purge()
    with pytest.raises(windlass.NotFound):
        waiter.state()


def test_a_fault_its_history_and_a_rerun(client):
    broken = client.start("broken")
    with pytest.raises(windlass.InstanceFaulted, match="out of tea") as faulted:
        broken.output()
    assert pickle.loads(pickle.dumps(faulted.value)).problem["status"] == 418
    history = list(broken.history(full=True))
    assert len(history) == broken.state().history_length
    assert ("faulted", "/do/1/fail") in [(entry.event, entry.task) for entry in history]
    assert broken.rerun("fail").wait().rerun_of == broken.id


def test_a_selection_is_listed_over_pages_and_acted_on(client):
    labels = {"group": "a&b=c"}
    ids = {client.start("waiter", labels).id for _ in range(5)}
    other = client.start("waiter", {"group": "other"})
    since = datetime.now(UTC) - timedelta(hours=1)
    until(lambda: len(list(client.list(labels=labels))) == 5)
    assert {each.id for each in client.list(workflow="waiter", labels=labels, since=since, page_size=2)} == ids
    assert set(client.act("terminate", labels=labels).ids) == ids
    assert {client.instance(id).wait().status for id in ids} == {"cancelled"}
    assert other.state().status != "cancelled"
    with pytest.raises(windlass.Invalid):
        client.act("terminate")
    with pytest.raises(ValueError, match="workflow"):
        client.act("terminate", status="waiting", workflow=None)
    with pytest.raises(TypeError, match="'label'"):
        client.act("terminate", status="waiting", label=labels)


def test_tenants_and_tokens(served):
    served.client.start("echo", id="mine")
    with pytest.raises(windlass.NotFound):
        served.client.for_tenant("acme").instance("mine").state()
    with pytest.raises(windlass.Unauthenticated):
        windlass.Client(served.url, "wrong").start("echo")


def test_what_cannot_be_sent_is_refused(client):
    with pytest.raises(ValueError, match="control character"):
        client.start("echo", idempotency_key="a\r\nb: c")
    for id in ("", "..", 7):
        with pytest.raises(ValueError, match="cannot be an id"):
            client.instance(id)
    with pytest.raises(ValueError, match="NaN"):
        client.start("echo", [float("nan")])
    with pytest.raises(windlass.Invalid, match="limit"):
        client.start("echo", "x" * (17 << 20))
    with pytest.raises(ValueError, match="no host's URL"):
        windlass.Client("flows.example")


def test_a_start_is_repeated_and_happens_once(served):
    async def start(url):
        async with windlass.AsyncClient(url, TOKEN) as client:
            await client.run("echo", {"group": "lost"})

    with proxy(served.url, 503, "lose", 429, 502) as between:
        windlass.Client(between.url, TOKEN).run("echo", {"group": "lost"})
        between.fates = ["lose", 503]
        asyncio.run(start(between.url))
    assert len(between.seen) == 5 + 3
    assert len(list(served.client.list(labels={"group": "lost"}))) == 2


def test_an_action_whose_answer_is_lost_is_not_repeated(served):
    id = served.client.start("waiter").id
    with proxy(served.url, "lose") as between, pytest.raises(windlass.Unreachable):
        windlass.Client(between.url, TOKEN).instance(id).suspend()
    assert len(between.seen) == 1


def test_it_fails_over_and_in_the_end_gives_up(served):
    with dead_host() as dead:
        assert windlass.Client([dead, served.url], TOKEN, patience=0).run("echo", 1) == 1
        with pytest.raises(windlass.Unreachable, match=dead):
            windlass.Client(dead, TOKEN, patience=0.05).instance("any").output()
    with proxy(served.url, 429) as between, pytest.raises(windlass.Overloaded):
        windlass.Client(between.url, TOKEN, patience=0).start("echo")


def test_256_waits_are_under_way_at_once(served):
    async def main():
        async with windlass.AsyncClient(served.url, TOKEN) as client:
            crowd = await client.start("crowd")
            waits = [asyncio.create_task(crowd.output()) for _ in range(256)]
            while (await crowd.state()).status != "waiting":
                await asyncio.sleep(0.02)
            assert (await client.broadcast("all", "hello")).recipients == 1
            assert await asyncio.gather(*waits) == ["hello"] * 256
            assert [each.id async for each in client.list(workflow="crowd")] == [crowd.id]

    asyncio.run(main())


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_an_async_client_outlives_a_loop_and_a_cancelled_wait(served):
    client = windlass.AsyncClient(served.url, TOKEN)
    waiter = asyncio.run(client.start("waiter"))

    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(waiter.output(), 0.05)
        await waiter.send("go", 1)
        return await client.run("echo", 2)

    assert asyncio.run(main()) == 2
