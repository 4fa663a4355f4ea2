"""What each part of `flow` asks of the host, and what it gives back."""

import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from running import Talk, WorkflowTest, done, run

from windlass_guest import Failure, Retry, Secret, _workflows, activity, flow, http, sql, workflow
from windlass_guest.testing import Crash, Run


@dataclass
class Parcel:
    due: date
    size: tuple[int, int]
    seal: bytes


@activity
def wrap(day: date) -> Parcel:
    return Parcel(day, (2, 3), b"\xff")


@activity
def misuse() -> str:
    return flow.id


@workflow
async def send_off(parcel: Parcel) -> date:
    await flow.sleep(60)
    return parcel.due + timedelta(days=1)


class StepTest(WorkflowTest):
    def test_options_are_written_as_the_protocol_has_them(self):
        async def main():
            retry = Retry(count=2, delay=timedelta(minutes=1), exponential=True, max_delay=300)
            await flow.call("a.b", 7, retry=retry, timeout=5, undo=print, undo_if_attempted=True, repeatable=True)

        retry = {"count": 2, "exponential": True, "delay": 60, "maxDelay": 300}
        options = {"retry": retry, "timeout": 5, "undo": 1, "undoIfAttempted": True, "repeatable": True}
        self.assertEqual(Talk(main).first, [{"do": "call", "step": 2, "name": "a.b", "input": 7} | options])

    def test_a_description_has_the_protocols_members(self):
        @workflow(version="2.0.0", timeout=timedelta(seconds=2), on_fault="suspend", input_schema={"type": "null"})
        async def described():
            """Does little."""

        self.assertEqual(
            json.loads(_workflows.WORKFLOWS["described"].describe()),
            {
                "name": "described",
                "description": "Does little.",
                "version": "2.0.0",
                "timeout": {"milliseconds": 2000},
                "onFault": "suspend",
                "input": {"type": "null"},
            },
        )

    def test_a_function_that_cannot_be_a_workflow_is_refused(self):
        async def pair(first, second): ...

        self.assertRaisesRegex(TypeError, "async def", workflow, lambda: 0)
        self.assertRaisesRegex(TypeError, "several arguments", workflow, pair)
        self.assertRaisesRegex(ValueError, "two workflows", workflow(name="send-off"), pair)
        self.assertRaisesRegex(TypeError, "no setting `cron`", workflow, cron="* * * * *")

    def test_own_functions_keep_their_types(self):
        async def main(day: date):
            parcel = await flow.call(wrap, day)
            return [parcel == Parcel(day, (2, 3), b"\xff"), (await flow.child(send_off, parcel)).day]

        instance = run(main, "2030-01-02", component="post")
        self.assertEqual(instance.result(), [True, 3])
        self.assertEqual([step.name for step in instance.steps], ["post.wrap", "post.send-off", "sleep"])

    def test_a_component_is_named_after_its_folder(self):
        @workflow
        async def by_name():
            return await flow.call("python.wrap", "2030-01-02")

        self.assertEqual(Run(by_name, mocks={wrap: "mocked"}).result(), "mocked")

    def test_input_keeps_its_digits_and_is_checked(self):
        async def main(price: Decimal):
            return price

        self.assertEqual(run(main, "1.10").result(), "1.10")
        self.assertRaisesRegex(Failure, "input: missing field `due`", Run(send_off, {}).result)

    def test_http_keeps_secrets_apart(self):
        async def main():
            headers = {"accept": "text/csv", "authorization": Secret("key", "Bearer ")}
            reply = await flow.http("post", "https://shop.example/", headers=headers, body=0)
            return [reply.status, reply.content]

        instance = run(main, mocks={"http": "a,b"})
        self.assertEqual(instance.result(), [200, "a,b"])
        secret = {"authorization": {"secret": "key", "prefix": "Bearer "}}
        request = {"method": "post", "url": "https://shop.example/", "headers": {"accept": "text/csv"}, "body": 0}
        self.assertEqual(instance.inputs("http"), [request | {"secretHeaders": secret}])

    def test_events_are_selected_and_requests_answered(self):
        async def main():
            await (await flow.listen("ask", subject="mine", where={"n": 1})).reply("yes")
            await (await flow.listen("ask", subject="mine")).refuse("no", status=409)
            try:
                await flow.listen("never", timeout=timedelta(days=1))
            except TimeoutError as timeout:
                await flow.emit("gave-up", timeout.status)

        instance = run(main).send("ask", {"n": 1}, subject="other")
        self.assertRaisesRegex(AssertionError, "not taken", instance.ask, "ask", {"n": 2}, subject="mine", wait=0)
        self.assertEqual(instance.ask("ask", {"n": 1, "more": 2}, subject="mine"), "yes")
        self.assertRaisesRegex(Failure, "no", instance.ask, "ask", subject="mine")
        instance.result()
        self.assertEqual((instance.inputs("gave-up"), instance.elapsed), ([408], 86400))

    def test_links_spawns_and_saves(self):
        async def main():
            link = await flow.callback("decided", choices=["yes"], expires=3600)
            await flow.save()
            return [link.expires_at == datetime(2030, 1, 1, 1, tzinfo=UTC), await flow.spawn(send_off, 1)]

        instance = run(main)
        self.assertEqual(instance.result(), [True, "spawn-2"])
        self.assertEqual([step.kind for step in instance.steps], ["callback", "save", "spawn"])

    def test_a_view_is_sent_only_when_it_has_changed(self):
        async def main():
            flow.query("half", lambda: count // 2)
            await flow.save()
            for count in range(3):  # noqa: B007
                flow.label("plan", "gold")
                await flow.save()

        talk = Talk(main)
        rounds = [talk.first, *(talk(done(step)) for step in (1, 2, 3))]
        views = [[command["value"] for command in commands if "value" in command] for commands in rounds]
        self.assertEqual(views, [[None], ["gold", 0], [], [1]])
        self.assertRegex(self.host.lines[0][1], r"(?s)the query `half` has failed.*NameError")

    def test_a_long_past_is_shed(self):
        async def main(count):
            while not flow.past_is_long:
                await flow.save()
            flow.restart(count + 1)

        self.assertEqual(Talk(main, 1)(done(1), {"is": "long"}), [{"do": "restart", "input": 2, "stretch": 0}])

    def test_a_newcomers_mistake_says_what_to_use(self):
        async def plain():
            return wrap(date.today())

        for mistake, advice in [
            (plain, r"`wrap` is an activity, so a workflow runs it with `await flow.call\(wrap"),
            (lambda: http.get("https://shop.example/"), "flow.http"),
            (lambda: sql.Database("shop").query("SELECT 1"), "use an activity"),
            (lambda: flow.call(send_off, 1), "flow.child"),
            (lambda: flow.child(wrap, 1), "flow.call"),
            (lambda: flow.call(len, 1), "under `@activity`"),
            (lambda: flow.call("a.b", retry=3), r"Retry\(count=3\)"),
            (lambda: flow.call("a.b", retries=3), "no option `retries`"),
            (lambda: flow.call("a.b", {1}), "JSON cannot hold a value of type set"),
            (lambda: flow.call("a.b", undo=flow.call("a.c")), "a handler is a function"),
            (lambda: flow.retry(plain(), Retry()), "pass the function itself"),
            (lambda: flow.sleep("PT1H"), "seconds or a timedelta"),
            (lambda: flow.call(wrap, 1), "`wrap` does not return what it is declared to: output: missing field `due`"),
        ]:

            async def main():
                await mistake()  # noqa: B023

            with self.subTest(advice), self.assertRaisesRegex(Crash, advice):
                run(main, mocks={wrap: {}})

    def test_flow_is_refused_in_an_activity(self):
        async def main():
            await flow.call(misuse)

        self.assertRaisesRegex(Failure, "`flow` works only in a function under `@workflow`", run(main).result)

    def test_what_has_no_mock_fails_the_test(self):
        async def main():
            await flow.call("stock.reserve", retry=Retry())

        self.assertRaisesRegex(AssertionError, "`stock.reserve` has no mock", run, main)
