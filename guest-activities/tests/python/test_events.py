"""Events that were taken and not read, and what `where` selects."""

import asyncio
from contextlib import suppress

from running import Talk, WorkflowTest, done, run

from windlass_guest import Failure, _events, flow

CANCEL = {"is": "cancel", "stretch": 0}


def ping(data):
    return {"type": "ping", "id": str(data), "source": "/test", "data": data, "extension": "kept"}


def unread(commands):
    return [command["input"] for command in commands if command["do"] == "unread"]


def kinds(commands):
    return [command["do"] for command in commands]


def listen_aside():
    return asyncio.create_task(flow.listen("ping"))


async def give_up_listening():
    """Listens as step 1, until step 2 is done."""
    listener = listen_aside()
    await asyncio.sleep(1)
    listener.cancel()
    await asyncio.wait([listener])


class UnreadTest(WorkflowTest):
    def test_each_end_gives_what_is_kept(self):
        async def main(end):
            await give_up_listening()
            await flow.save()
            if end == "restart":
                flow.restart()
            if end == "raise":
                raise Failure("no")

        for end in ("restart", "return", "raise", "stopped"):
            with self.subTest(end):
                talk = Talk(main, end)
                talk(done(2))
                self.assertEqual(talk(done(1, ping(1))), [])
                commands = talk(CANCEL if end == "stopped" else done(3))
                self.assertIn(end, kinds(commands))
                self.assertEqual(commands[-1], {"do": "unread", "input": ping(1)})

    def test_an_event_that_comes_with_the_timer_is_read_or_given(self):
        async def main():
            with suppress(TimeoutError):
                flow.restart((await asyncio.wait_for(flow.listen("ping"), 1)).data)
            flow.restart()

        for news in ([done(1, ping(1)), done(2)], [done(2), done(1, ping(1))]):
            self.assertEqual(Talk(main)(*news), [{"do": "restart", "input": 1, "stretch": 0}])

    def test_a_listener_that_loses_a_race_gives_its_event(self):
        async def main():
            listener = listen_aside()
            await flow.sleep(1)
            listener.cancel()
            flow.restart()

        self.assertEqual(unread(Talk(main)(done(1), done(2, ping(1)))), [ping(1)])

    def test_listeners_that_outlive_the_function_give_their_events_oldest_first(self):
        async def main():
            for _ in range(3):
                listen_aside()
            await flow.sleep(1)
            flow.restart()

        events = [done(4, ping(1)), done(2, ping(2))]
        for ending in ([done(1)], [CANCEL], [done(1), CANCEL]):
            with self.subTest(ending):
                self.assertEqual(unread(Talk(main)(*ending, *events)), [ping(1), ping(2)])

    def test_the_order_is_that_of_the_news_and_not_of_the_cancels(self):
        async def main():
            listeners = [listen_aside(), listen_aside()]
            await flow.sleep(1)
            for listener in listeners:
                listener.cancel()
            await flow.save()

        talk = Talk(main)
        talk(done(1), done(3, ping(1)), done(2, ping(2)))
        self.assertEqual(unread(talk(done(4))), [ping(1), ping(2)])

    def test_a_task_that_cleans_up_can_still_listen(self):
        heard = []

        async def watch():
            try:
                await flow.listen("never")
            finally:
                heard.append((await flow.listen("ping")).data)

        async def main():
            asyncio.create_task(watch())  # noqa: RUF006
            await flow.sleep(1)

        talk = Talk(main)
        talk(done(1))
        self.assertEqual((kinds(talk(done(3, ping(1)))), heard), (["return"], [1]))

    def test_an_event_is_given_once_and_no_handler_gets_it_afterwards(self):
        async def main():
            await give_up_listening()
            await flow.compensate(lambda: flow.listen("ping"))
            raise Failure("no")

        talk = Talk(main)
        talk(done(2))
        self.assertEqual(unread(talk(done(1, ping(1)), done(4))), [ping(1)])
        self.assertEqual(kinds(talk({"is": "run", "stretch": 3})), ["listen"])
        self.assertEqual(kinds(talk(done(5, ping(2)))), ["return"])

    def test_a_body_starts_with_the_events_of_the_last(self):
        async def main():
            return [(await flow.listen("ping", where=where)).data for where in ({"n": 2}, None)]

        events = [ping({"n": n}) for n in range(4)]
        commands = Talk(main, unread=events).first
        self.assertEqual(commands[0]["output"], [{"n": 2}, {"n": 0}])
        self.assertEqual(unread(commands), [events[1], events[3]])

    def test_the_kit_carries_an_event_over_restarts_until_it_is_read(self):
        async def main(life):
            if life == 0:
                await flow.listen("go")
                listen_aside()
                await flow.save()
            if life == 2:
                flow.label("read", (await flow.listen("ping")).data)
            if life == 3:
                return (await flow.listen("ping")).data
            flow.restart(life + 1)

        instance = run(main, 0).send("ping", "first").send("go")
        self.assertEqual((instance.labels, instance.status), ({"read": "first"}, "waiting"))
        self.assertEqual(instance.send("ping", "second").result(), "second")


class WhereTest(WorkflowTest):
    def test_it_selects_as_the_host_does(self):
        for data, wanted, fits in [
            ({}, {"a": None}, False),
            ({"a": None}, {"a": None}, True),
            ({"a": {}}, {"a": {"b": None}}, False),
            ({"a": {"b": 1, "c": 2}}, {"a": {"b": 1.0}}, True),
            ({"a": 1}, {"a": True}, False),
            ({"a": [1, {"b": 2}]}, {"a": [1.0, {"b": 2}]}, True),
            ({"a": [1, 2]}, {"a": [1]}, False),
            ({"a": [1]}, {"a": [True]}, False),
            ({"a": [{"b": 0}]}, {"a": [{"b": False}]}, False),
            ({"a": [{"b": 1, "c": 2}]}, {"a": [{"b": 1}]}, False),
        ]:
            with self.subTest(data=data, wanted=wanted):
                self.assertEqual(_events.selects({"name": "ping", "where": wanted}, ping(data)), fits)
