"""asyncio in a workflow."""

import asyncio
import time
from contextlib import suppress

from running import Talk, WorkflowTest, done, run

from windlass_guest import Retry, flow
from windlass_guest.testing import Crash


async def slow(seconds):
    await asyncio.sleep(seconds)
    return seconds


def event(step, data):
    return done(step, {"type": "ping", "id": str(data), "source": "/test", "data": data})


def brief(commands):
    return [f"{command['do']} {command.get('step', command.get('output'))}" for command in commands]


class ConcurrencyTest(WorkflowTest):
    def test_branches_run_side_by_side(self):
        async def main():
            began = time.time()
            async with asyncio.TaskGroup() as group:
                pair = group.create_task(asyncio.wait_for(asyncio.gather(flow.call("a.slow", 5), slow(7)), 60))
                group.create_task(flow.sleep(3))
            return [pair.result(), time.time() - began]

        self.assertEqual(run(main, mocks={"a.slow": slow}).result(), [[5, 7], 7])

    def test_queues_and_locks(self):
        async def main():
            queue = asyncio.Queue(1)
            lock = asyncio.Lock()

            async def produce(seconds):
                async with lock:
                    await queue.put(await flow.call("a.slow", seconds))

            producers = asyncio.gather(produce(3), produce(1))
            taken = [await queue.get(), await queue.get()]
            await producers
            return taken

        instance = run(main, mocks={"a.slow": slow})
        self.assertEqual((instance.result(), instance.elapsed), ([3, 1], 4))

    def test_a_timeout_cancels_the_step_and_a_result_the_timer(self):
        async def main():
            with suppress(TimeoutError):
                async with asyncio.timeout(1.5):
                    return await flow.call("a.b")

        talk = Talk(main)
        self.assertEqual(talk.first[1], {"do": "sleep", "step": 2, "input": 1.5})
        self.assertEqual(brief(talk(done(2))), ["cancel 1", "return None"])
        self.assertEqual(brief(Talk(main)(done(1, 7))), ["cancel 2", "return 7"])
        self.assertEqual(brief(Talk(main)(done(2), done(1, 7))), ["return 7"])

    def test_a_timer_that_is_not_needed_is_no_step(self):
        async def main():
            await asyncio.sleep(0)
            return await asyncio.wait_for(slow(0), 10)

        self.assertEqual(brief(Talk(main).first), ["return 0"])

    def test_a_shielded_step_goes_on(self):
        async def main():
            call = asyncio.create_task(flow.call("a.slow", 5))
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(call), 1)
            return await call

        self.assertEqual(run(main, mocks={"a.slow": slow}).result(), 5)

    def test_an_event_for_a_cancelled_listener_goes_to_the_next(self):
        async def main(pause):
            with suppress(TimeoutError):
                await asyncio.wait_for(flow.listen("ping"), 1)
            if pause:
                await flow.save()
            return (await flow.listen("ping")).data

        talk = Talk(main, False)
        self.assertEqual(brief(talk(done(2)))[-1], "listen 3")
        self.assertEqual(brief(talk(event(1, "late"))), ["cancel 3", "return late"])
        talk = Talk(main, True)
        talk(done(2))
        self.assertEqual(brief(talk(event(1, "late"), done(3))), ["return late"])

    def test_a_task_group_cancels_in_an_order_that_no_address_decides(self):
        async def main():
            async with asyncio.TaskGroup() as group:
                for _ in range(40):
                    group.create_task(flow.save())

        orders = {tuple(brief(talk({"is": "cancel", "stretch": 0}))) for talk in [Talk(main) for _ in range(5)]}
        self.assertEqual([len(order) for order in orders], [41])

    def test_steps_name_the_block_whose_branch_asked(self):
        async def main():
            def block(name):
                return flow.retry(lambda: asyncio.gather(flow.call(name), asyncio.sleep(1)), Retry())

            await asyncio.gather(block("a.left"), block("a.right"))

        commands = Talk(main)({"is": "run", "stretch": 2}, {"is": "run", "stretch": 1})
        self.assertEqual(
            [(command.get("name"), command["stretch"]) for command in commands],
            [("a.right", 2), ("a.left", 1), (None, 2), (None, 1)],
        )

    def test_tasks_that_are_left_clean_up_before_the_end(self):
        async def watch():
            try:
                await flow.listen("never")
            finally:
                await flow.call("a.slow", 2)

        async def main():
            async def group():
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(watch())

            asyncio.create_task(group())  # noqa: RUF006
            await flow.sleep(1)
            return "over"

        instance = run(main, mocks={"a.slow": slow})
        self.assertEqual((instance.result(), instance.elapsed), ("over", 3))

    def test_a_timeout_can_end_a_block_that_waits_for_no_step(self):
        async def main():
            with suppress(TimeoutError):
                await asyncio.wait_for(flow.retry(asyncio.Event().wait, Retry()), 5)
            with suppress(TimeoutError):
                await flow.retry(asyncio.Event().wait, Retry(count=0), timeout=2)

        instance = run(main)
        self.assertEqual((instance.result(), instance.elapsed), (None, 7))

    def test_a_deadline_that_a_block_has_moved_outlives_the_block(self):
        async def main():
            async def extend():
                limit.reschedule(limit.when() + 10)
                await flow.save()

            with suppress(TimeoutError):
                async with asyncio.timeout(10) as limit:
                    await flow.retry(extend, Retry())
                    await flow.listen("never")

        instance = run(main)
        self.assertEqual((instance.result(), instance.elapsed), (None, 20))

    def test_threads_and_sockets_are_refused(self):
        async def thread():
            await asyncio.to_thread(print)

        async def socket():
            await asyncio.open_connection("shop.example", 80)

        self.assertRaisesRegex(Crash, "no threads", run, thread)
        self.assertRaisesRegex(Crash, "no sockets; use `await flow.http", run, socket)
