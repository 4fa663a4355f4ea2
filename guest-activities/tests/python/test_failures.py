"""Failures, bugs, retries, compensation and cancellation in a workflow."""

import asyncio
import gc
from contextlib import suppress

from running import Talk, WorkflowTest, done, run

from windlass_guest import Failure, Retry, activity, flow
from windlass_guest.testing import Crash

PROBLEM = {"type": "urn:declined", "status": 402, "title": "Declined", "response": {"content": {"code": 51}}}
FAILED = {"is": "failed", "step": 1, "error": PROBLEM}
MOCKS = {"a.book": lambda what: f"{what}-1", "a.undo": None, "a.fail": Failure("down", status=503)}


class SoldOut(Failure):
    pass


@activity
def unbook(booking: str) -> None:
    pass


class FailureTest(WorkflowTest):
    def test_a_steps_problem_is_readable_and_passed_on_in_the_same_round(self):
        async def main():
            try:
                async with asyncio.TaskGroup() as group:
                    group.create_task(flow.call("a.pay"))
                    group.create_task(flow.sleep(5))
            except* Failure as failures:
                flow.label("code", failures.exceptions[0].problem["response"]["content"]["code"])
                raise

        self.assertEqual(
            Talk(main)(FAILED),
            [
                {"do": "label", "name": "code", "value": 51},
                {"do": "cancel", "step": 2},
                {"do": "raise", "stretch": 0, "error": PROBLEM},
            ],
        )

    def test_a_new_failure_has_its_place(self):
        async def main():
            raise Failure("no", status=409, permanent=True, retry_after=2)

        error = Talk(main).first[0]["error"]
        self.assertEqual((error["status"], error["permanent"], error["retryAfterMs"]), (409, True, 2000))
        self.assertIn('raise Failure("no"', error["traceback"])

    def test_a_bug_voids_the_round_and_shows_only_the_users_lines(self):
        async def look_up():
            return {}["missing"]

        async def main():
            await asyncio.gather(flow.save(), look_up())

        [crash] = Talk(main).first
        self.assertEqual((crash["do"], crash["detail"]), ("crash", "KeyError: 'missing'"))
        self.assertIn('return {}["missing"]', crash["traceback"])
        self.assertNotIn("windlass_guest", crash["traceback"])

    def test_other_ways_to_go_wrong_are_crashes_too(self):
        async def stall():
            await asyncio.Event().wait()

        async def stall_in_a_block():
            await flow.retry(stall, Retry())

        async def give_a_set():
            return {1}

        async def leave():
            raise SystemExit(3)

        async def await_the_cancelled():
            task = asyncio.create_task(flow.save())
            task.cancel()
            await task

        async def call_back():
            asyncio.get_running_loop().call_soon(int, "seven")
            await flow.save()

        for main, message in [
            (stall, r"(?s)can never come.*await asyncio.Event\(\).wait\(\)"),
            (stall_in_a_block, "can never come"),
            (give_a_set, "output is not JSON"),
            (leave, "SystemExit: 3"),
            (await_the_cancelled, r"(?s)CancelledError.*await task"),
            (call_back, "ValueError"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(Crash, message):
                run(main)

    def test_a_forgotten_task_fails_the_workflow_at_once(self):
        async def main():
            asyncio.create_task(flow.call("a.fail"))  # noqa: RUF006
            await flow.listen("never")

        self.assertRaisesRegex(Failure, "down", run(main, mocks=MOCKS).result)

    def test_a_task_that_is_kept_may_be_awaited_later_but_not_never(self):
        async def main(then):
            task = asyncio.create_task(flow.call("a.fail"))
            await flow.sleep(1)
            if then == "await":
                await asyncio.gather(task, return_exceptions=True)
            if then == "stall":
                await asyncio.Event().wait()

        self.assertIsNone(run(main, "await", mocks=MOCKS).result())
        self.assertRegex(self.host.lines[0][1], r"(?s)nothing has awaited it yet.*down")
        for then in ("return", "stall"):
            self.assertRaisesRegex(Failure, "down", run(main, then, mocks=MOCKS).result)

    def test_each_attempt_of_a_block_is_undone_before_the_next(self):
        async def attempt():
            await flow.call("a.book", f"seat{flow.attempt}", undo=lambda seat: flow.call("a.undo", seat))
            if flow.attempt < 3:
                await flow.call("a.fail")
            return {"any", "object"}

        async def main():
            return sorted(await flow.retry(attempt, Retry(delay=2, exponential=True)))

        instance = run(main, mocks=MOCKS)
        self.assertEqual(instance.result(), ["any", "object"])
        self.assertEqual((instance.inputs("a.undo"), instance.elapsed), (["seat1-1", "seat2-1"], 6))

    def test_a_failure_that_leaves_a_block_keeps_its_class(self):
        async def attempt():
            raise SoldOut("none left")

        async def main():
            await flow.retry(attempt, Retry(count=1))

        async def catching():
            try:
                await main()
            except SoldOut:
                return "caught"

        self.assertEqual(run(catching).result(), "caught")

    def test_a_cancel_cleans_up_and_then_compensates_latest_first(self):
        async def main():
            await flow.call("a.book", "flight", undo=unbook)
            await flow.compensate(lambda: flow.call("a.undo", "hotel"))
            await flow.compensate(unbook, "car")
            try:
                await flow.listen("never")
            finally:
                await flow.call("a.undo", "finally")

        instance = run(main, mocks=MOCKS).cancel()
        self.assertEqual(instance.status, "cancelled")
        self.assertEqual([step.input for step in instance.steps[-4:]], ["finally", "car", "hotel", "flight-1"])

    def test_a_block_that_is_cancelled_leaves_its_handlers_to_the_workflow(self):
        async def block():
            await flow.compensate(unbook, "seat")
            await flow.listen("never")

        async def main():
            with suppress(TimeoutError):
                await asyncio.wait_for(flow.retry(block, Retry()), 1)
            await flow.call("a.fail")

        steps = run(main, mocks=MOCKS).advance(1).steps
        self.assertEqual([step.name for step in steps[-2:]], ["a.fail", "app.unbook"])

    def test_a_call_that_timed_out_is_undone_if_asked(self):
        async def main():
            await flow.call("a.slow", "seat", timeout=1, undo=unbook, undo_if_attempted=True)

        instance = run(main, mocks={"a.slow": lambda _: asyncio.sleep(2)})
        self.assertRaises(TimeoutError, instance.result)
        self.assertEqual(instance.inputs(unbook), ["seat"])

    def test_a_result_that_comes_with_a_cancel_is_seen(self):
        async def main():
            held = await flow.call("a.book")
            try:
                await flow.listen("never")
            finally:
                await flow.call("a.undo", held)

        self.assertEqual(Talk(main)(done(1, "seat"), {"is": "cancel", "stretch": 0})[-1]["input"], "seat")

    def test_a_run_that_a_test_has_left_takes_no_step_in_another(self):
        async def left():
            try:
                await flow.listen("never")
            finally:
                await flow.call("a.undo")

        async def main():
            gc.collect()

        run(left)
        self.assertEqual(run(main).steps, [])

    def test_a_restart_leaves_blocks_and_branches_and_undoes_nothing(self):
        async def main(count):
            async def again():
                await flow.call("a.book", count, undo=unbook)
                flow.restart(count + 1)

            if count == 0:
                await flow.retry(again, Retry())
            if count == 1:
                task = asyncio.create_task(again())
                await flow.listen("never")
                await task
            return count

        instance = run(main, 0, mocks=MOCKS)
        self.assertEqual((instance.result(), instance.inputs(unbook)), (2, []))
