// A loser of `Promise.race` that is left running keeps the events that it takes, and history says so.
import assert from "node:assert/strict";
import { test } from "node:test";

import { flow } from "../../../sdk/typescript/index.ts";
import { start, takes } from "../../../sdk/typescript/testing.ts";

const mocks = { ok: () => null, slow: () => takes(10, "slow") };
const within = (seconds, work) => Promise.race([work, flow.sleep(seconds)]);

async function handle() {
  const { data } = await flow.listen("a");
  return await flow.call("slow", data);
}

async function prepareAndHandle() {
  await flow.call("ok");
  return await handle();
}

/** Runs a workflow that gets an event after so many seconds, and has a while to go on. */
async function withEventAt(seconds, context, main) {
  const warn = context.mock.method(console, "warn", () => {});
  const run = await start(main, null, { mocks });
  await run.advance(seconds);
  await run.send("a", "news");
  await run.advance(30);
  const warnings = warn.mock.calls.map((call) => call.arguments[0]);
  warn.mock.restore();
  return { run, warnings };
}

function assertNamed({ run, warnings }, main) {
  assert.deepEqual([run.inputsOf("slow"), warnings.length], [["news"], 1], `${main}`);
  assert.match(warnings[0], /`a`.*`flow.race`/);
}

test("a loser that takes an event and then a step is named, whether the event comes early or late", async (context) => {
  const losers = [
    prepareAndHandle,
    () => flow.call("ok").then(handle),
    () => new Promise((wake) => setTimeout(wake)).then(handle),
    () => flow.race([prepareAndHandle]),
    () => flow.retry(handle, {}),
    () => Promise.race([prepareAndHandle()]),
    async () => {
      try {
        await flow.call("ok");
      } finally {
        await flow.call("ok");
      }
      for (;;) await handle();
    },
  ];
  for (const loser of losers) {
    for (const seconds of [1, 5]) {
      const main = () => Promise.race([loser(), flow.sleep(2)]).then(() => flow.sleep(99));
      assertNamed(await withEventAt(seconds, context, main), loser);
    }
  }
});

test("a loser that is handling its event when the race ends is named, however it is written", async (context) => {
  const races = [
    () => Promise.race([handle(), flow.sleep(2)]),
    () => Promise.any([handle(), flow.sleep(2)]),
    () => Promise.race([flow.listen("a").then(({ data }) => flow.call("slow", data)), flow.sleep(2)]),
    () => Promise.race([...[1].map(handle), flow.sleep(2)]),
    () => Promise.race([...[1].map(async () => { await handle(); }), flow.sleep(2)]),
    () => { const work = handle(); return Promise.race([work, flow.sleep(2)]); },
    () => { const list = [handle(), flow.sleep(2)]; return Promise.race(list); },
    () => { const list = [1].map(handle); return Promise.race([...list, flow.sleep(2)]); },
    () => { const list = [flow.sleep(2)]; list.push(handle()); return Promise.race(list); },
    () => within(2, handle()),
  ];
  for (const race of races) assertNamed(await withEventAt(1, context, race), race);
});

test("a loser that is held is named once a later listener misses its event", async (context) => {
  for (const pause of [0, 9]) {
    const main = async () => {
      await within(2, handle());
      await flow.sleep(pause);
      await flow.listen("a");
    };
    assertNamed(await withEventAt(5, context, main), pause);
  }
});

test("a listener that is held is named if a later one cannot take its place", async (context) => {
  const { warnings } = await withEventAt(5, context, async () => {
    const heard = flow.listen("a");
    await Promise.race([heard, flow.sleep(2)]);
    await flow.listen("a", { timeout: 99 });
  });
  assert.equal(warnings.length, 1);
});

test("nothing is named if the event reaches code that waits", async (context) => {
  const mains = [
    () => Promise.race([prepareAndHandle(), flow.sleep(99)]),
    () => Promise.any([prepareAndHandle(), flow.sleep(99)]),
    () => within(99, handle()),
    () => Promise.race([handle(), flow.sleep(2)]).then(handle),
    () => Promise.race([flow.call("ok").then(() => flow.sleep(8)), flow.call("ok")]).then(handle),
    () => within(1, (async () => await flow.sleep(8))()).then(handle),
    async () => {
      const work = handle();
      while (!(await Promise.race([work, flow.sleep(1)]))) await flow.sleep(3);
      return "slow";
    },
    async () => {
      const work = handle();
      await Promise.race([work, flow.sleep(1)]);
      await flow.sleep(20);
      return await work;
    },
    async () => {
      for (;;) {
        const heard = flow.listen("a");
        if (await Promise.race([heard, flow.sleep(1)])) return "slow";
        await flow.sleep(6);
      }
    },
  ];
  for (const main of mains) {
    const { run, warnings } = await withEventAt(5, context, main);
    assert.deepEqual([run.output, warnings], ["slow", []], `${main}`);
  }
});
