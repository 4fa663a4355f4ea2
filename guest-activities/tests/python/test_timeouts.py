"""Time limits under `testing.Run`."""

import asyncio
import time

from running import WorkflowTest, run

from windlass_guest import activity, flow, workflow
from windlass_guest.testing import Run


@activity
def dawdle(seconds: int) -> None:
    time.sleep(seconds)


class TimeoutTest(WorkflowTest):
    def test_a_steps_timeout_bounds_an_activity_or_mock_that_blocks(self):
        async def main():
            await flow.call(dawdle, 3, timeout=1)

        for mocks in ({}, {dawdle: lambda seconds: time.sleep(seconds)}):
            instance = run(main, mocks=mocks)
            self.assertRaises(TimeoutError, instance.result)
            self.assertEqual(instance.elapsed, 1)

    def test_activities_that_block_run_side_by_side(self):
        async def main():
            await asyncio.gather(flow.call(dawdle, 3), flow.call(dawdle, 2))

        self.assertEqual(run(main).advance(10).elapsed, 3)

    def test_a_workflows_timeout_cleans_up_compensates_and_faults(self):
        @workflow(timeout=2)
        async def overdue():
            await flow.compensate(lambda: flow.emit("undone"))
            try:
                await flow.sleep(100)
            finally:
                await flow.emit("cleaned")

        instance = Run(overdue)
        self.assertRaises(TimeoutError, instance.result)
        self.assertEqual([(step.name, step.at) for step in instance.steps[-2:]], [("cleaned", 2), ("undone", 2)])

    def test_a_workflows_timeout_spans_its_restarts(self):
        @workflow(timeout=5)
        async def looping(count: int):
            await flow.sleep(2)
            if count:
                flow.restart(count - 1)

        instance = Run(looping, 3)
        self.assertRaises(TimeoutError, instance.result)
        self.assertEqual(instance.elapsed, 5)
