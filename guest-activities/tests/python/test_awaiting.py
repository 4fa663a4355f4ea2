"""Steps and tasks that nothing awaits, and code that polls in place of awaiting."""

import asyncio
import warnings
from contextlib import suppress

from running import Talk, WorkflowTest, done, run

from windlass_guest import Failure, Retry, flow
from windlass_guest.testing import Crash

MOCKS = {"a.b": 1, "a.fail": Failure("down"), "a.slow": lambda seconds: asyncio.sleep(seconds, seconds)}


class MissingAwaitTest(WorkflowTest):
    def test_a_step_that_is_thrown_away_voids_its_round(self):
        async def main():
            flow.call("a.b", 1)
            await flow.sleep(1)

        [crash] = Talk(main).first
        self.assertRegex(crash["detail"], "`flow.call` of `a.b` was never awaited")
        self.assertRegex(crash["traceback"], r'line \d+, in main\n +flow.call\("a.b", 1\)')

    def test_other_ways_to_lose_a_step(self):
        async def kept():
            answer = flow.child("a.b")
            return bool(answer)

        async def returned():
            return flow.emit("ping")

        async def in_a_handler():
            def handler():
                flow.call("a.b")

            await flow.compensate(handler)
            await flow.call("a.fail")

        async def before_a_failure():
            flow.compensate(print)
            raise Failure("no")

        async def reply():
            (await flow.listen("ping")).reply(1)

        async def helper():
            kept()

        for main, step in [
            (kept, "`flow.child` of `a.b`"),
            (returned, "`flow.emit` of `ping`"),
            (in_a_handler, "`flow.call` of `a.b`"),
            (before_a_failure, "`flow.compensate`"),
            (reply, "`event.reply`"),
            (helper, "`kept`"),
        ]:
            with self.subTest(step), self.assertRaisesRegex(Crash, f"(?s){step} was never awaited.*test_awaiting"):
                run(main, mocks=MOCKS).send("ping")

    def test_a_step_may_be_awaited_late_or_be_given_up(self):
        async def later(step):
            await asyncio.sleep(5)
            await step

        async def late():
            steps = []
            steps.extend(map(flow.call, ["a.b"]))
            await later(flow.call("a.b"))
            await steps[0]

        async def closed():
            flow.call("a.b").close()

        async def cancelled():
            asyncio.create_task(flow.call("a.b")).cancel()
            asyncio.create_task(later(flow.call("a.b"))).cancel()

        async def timed_out():
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await later(flow.call("a.b"))

        async def failed():
            with suppress(Failure):
                for step in [flow.call("a.fail"), flow.call("a.b")]:
                    await step

        async def from_a_block():
            async def block():
                steps.append(flow.call("a.b"))

            steps = []
            await flow.retry(block, Retry())
            await steps[0]

        warned = self.enterContext(warnings.catch_warnings(record=True, action="always"))
        for main in (late, closed, cancelled, timed_out, failed, from_a_block):
            with self.subTest(main.__name__):
                self.assertIsNone(run(main, mocks=MOCKS).result())
        self.assertEqual(self.host.lines, [])
        # As in plain Python, but with the line that asked.
        self.assertEqual([each.filename for each in warned if "`flow.call` of `a.b`" in str(each)], [__file__] * 3)

    def test_the_end_warns_of_the_effects_that_it_cancels(self):
        async def main():
            asyncio.gather(flow.call("a.b"), flow.retry(lambda: flow.call("a.slow", 5), Retry()), flow.sleep(5))
            await flow.save()
            asyncio.create_task(flow.emit("ping"))  # noqa: RUF006

        run(main, mocks=MOCKS).result()
        [(level, line)] = self.host.lines
        self.assertEqual(level, "warn")
        self.assertIn("cancels `call a.slow`, `emit ping`;", line)

    def test_the_end_cancels_mere_waits_quietly(self):
        async def main():
            for wait in (flow.sleep(5), flow.listen("never"), flow.retry(lambda: asyncio.sleep(5), Retry())):
                asyncio.create_task(wait)  # noqa: RUF006
            loser = asyncio.create_task(flow.call("a.slow", 5))
            await flow.sleep(1)
            loser.cancel()

        run(main, mocks=MOCKS).result()
        self.assertEqual(self.host.lines, [])

    def test_a_failure_that_gather_or_wait_holds_brings_no_warning(self):
        async def main():
            await asyncio.gather(flow.call("a.fail"), flow.sleep(1), return_exceptions=True)
            tasks = [asyncio.create_task(step) for step in (flow.call("a.fail"), flow.sleep(1))]
            await asyncio.wait(tasks)
            await flow.save()
            return [task.exception() is None for task in tasks]

        self.assertEqual(run(main, mocks=MOCKS).result(), [False, True])
        self.assertEqual(self.host.lines, [])

    def test_a_failure_after_a_wait_has_given_up_brings_one(self):
        async def fail():
            await flow.sleep(2)
            raise Failure("down")

        async def main():
            task = asyncio.create_task(fail())
            await asyncio.wait([task], timeout=1)
            await flow.sleep(5)

        self.assertRaises(Failure, run(main).result)
        self.assertIn("nothing has awaited it yet", self.host.lines[0][1])


async def spin():
    while True:
        await asyncio.sleep(0)


class PollingTest(WorkflowTest):
    def test_a_loop_that_polls_lets_its_step_run(self):
        async def main(how):
            task = asyncio.create_task(flow.call("a.slow", 5))
            while not task.done():
                await (asyncio.sleep(0) if how == "sleep" else asyncio.wait([task], timeout=0))
            return task.result()

        for how in ("sleep", "wait"):
            instance = run(main, how, mocks=MOCKS)
            self.assertEqual((instance.result(), instance.elapsed), (5, 5))

    def test_a_timeout_the_end_and_a_cancel_stop_it(self):
        async def main():
            with suppress(TimeoutError):
                await asyncio.wait_for(spin(), 0.1)
            asyncio.create_task(spin())  # noqa: RUF006

        self.assertIsNone(run(main).result())
        self.assertEqual(run(main).cancel().status, "cancelled")

    def test_work_that_yields_does_not_wait_for_an_unrelated_step(self):
        async def main(is_listening):
            if is_listening:
                asyncio.create_task(flow.listen("never"))  # noqa: RUF006
            for _ in range(50_000):
                await asyncio.sleep(0)

        self.assertEqual(run(main, True).advance(1).status, "completed")
        self.assertEqual(run(main, False).steps, [])

    def test_many_tasks_are_no_polling(self):
        async def main():
            await asyncio.gather(*(flow.save() for _ in range(11_000)))

        talk = Talk(main)
        self.assertEqual({command["do"] for command in talk.first}, {"save"})
        self.assertEqual([command["do"] for command in talk(*map(done, range(1, 11_001)))], ["return"])
