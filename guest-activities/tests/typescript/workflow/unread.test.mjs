// An event that a losing listener took is read once, also across a restart.
import assert from "node:assert/strict";
import { test } from "node:test";

import { flow } from "../../../sdk/typescript/index.ts";
import { start } from "../../../sdk/typescript/testing.ts";
import { begin, brief, done, event } from "./rounds.mjs";

const givenBack = (commands) => commands.filter((command) => command.do === "unread").map(({ input }) => input.data);

test("an event that comes in the round of a restart or of the end is given back", async () => {
  for (const end of [() => flow.restart(), () => null]) {
    const [first, round] = await begin(async () => {
      await Promise.race([flow.listen("a"), flow.sleep(1)]);
      return end();
    });
    assert.deepEqual(brief(first), ["listen 1 a", "sleep 2"]);
    assert.deepEqual(givenBack(await round(done(2), event(1, "a", "late"))), ["late"]);
  }
});

test("an event that was read is not given back", async () => {
  const [, round] = await begin(async () => {
    const next = flow.listen("a");
    await Promise.race([next, flow.sleep(1)]);
    await Promise.race([next, flow.sleep(1)]);
    flow.restart();
  });
  await round(done(2));
  const last = await round(event(1, "a", "read"));
  assert.ok(last.some((command) => command.do === "restart"));
  assert.deepEqual(givenBack(last), []);
});

test("the event of a held loser goes to the first listener after a restart", async (context) => {
  context.mock.method(console, "warn", () => {});
  const run = await start(async (isRestarted) => {
    if (isRestarted) return (await flow.listen("a")).data;
    const next = flow.listen("a");
    await Promise.race([next, flow.sleep(1)]);
    await flow.sleep(5);
    flow.restart(true);
  }, false);
  await run.advance(2);
  await run.send("a", "news");
  await run.advance(10);
  assert.equal(run.output, "news");
});

test("a listener that loses one race and wins the next does not give its event to a new listener", async () => {
  const run = await start(async () => {
    const next = flow.listen("a");
    await Promise.race([next, flow.sleep(1)]);
    const first = await Promise.race([next, flow.sleep(60)]);
    return [first.data, (await flow.listen("a")).data];
  });
  await run.advance(2);
  await run.send("a", 1);
  await run.send("a", 2);
  assert.deepEqual(run.output, [1, 2]);
});
