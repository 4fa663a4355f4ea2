import assert from "node:assert/strict";
import { test } from "node:test";

import { Failure, flow } from "../../../sdk/typescript/index.ts";
import { start, takes } from "../../../sdk/typescript/testing.ts";
import { begin, brief, calls, done, event } from "./rounds.mjs";

const ok = (input) => input;
const down = () => Promise.reject(Failure.communication(503, "down"));
const mocks = { ok, tidy: () => takes(1), down, slow: () => takes(10, "slow") };
const started = (main) => start(main, null, { mocks });
const finished = async (main) => (await started(main)).finish();
const nap = (seconds) => new Promise((wake) => setTimeout(wake, seconds * 1000));

async function tidying(work) {
  try {
    return await work();
  } catch {
    await flow.call("ok", "caught");
  } finally {
    await flow.call("tidy", flow.isCancelled);
  }
}

test("the losers that are written in a race are cancelled", async () => {
  const races = [
    () => Promise.race([flow.sleep(1), flow.call("żółć"), flow.listen("b").then(ok)]),
    () => Promise.any([flow.sleep(1), ...["a", "b"].map((name) => flow.child(name))]),
  ];
  for (const race of races) {
    const [, round] = await begin(() => race().then(() => flow.sleep(9)));
    assert.deepEqual(brief(await round(done(1))), ["cancel 2", "cancel 3", "sleep 4"]);
  }
});

test("a promise that is held can be raced again", async () => {
  const run = await finished(async () => {
    const work = flow.call("slow");
    while ((await Promise.race([work, flow.sleep(4)])) !== "slow") await flow.call("ok");
    return await work;
  });
  assert.deepEqual([run.output, calls(run)], ["slow", "slow@0 ok@4 ok@8"]);
});

test("a listener that lost and is not raced again swallows no event", async () => {
  const run = await started(async () => {
    for (;;) {
      const heard = flow.listen("a");
      const winner = await Promise.race([heard, flow.sleep(10)]);
      if (winner) return winner.data;
      await flow.sleep(10);
    }
  });
  await run.advance(35);
  await run.send("a", "late");
  await run.advance(5);
  assert.equal(run.output, "late");
});

test("events that come together are all heard", async () => {
  const races = [
    () => Promise.race([flow.listen("a"), flow.listen("b", { where: { n: 1 } })]),
    () => flow.race([() => flow.listen("a"), () => flow.listen("b")]),
  ];
  for (const race of races) {
    const [, round] = await begin(async () => [(await race()).type, (await race()).type]);
    const commands = await round(event(1, "a"), event(2, "b", { n: 1, more: 2 }));
    assert.deepEqual(commands.at(-1).output, ["a", "b"]);
  }
});

test("the losers of flow.race clean up before it ends", async () => {
  const run = await finished(() =>
    flow.race([() => tidying(() => flow.call("slow")), () => tidying(() => nap(9)), () => flow.sleep(2).then(() => 1)]),
  );
  assert.deepEqual([run.output, run.elapsed, calls(run)], [1, 3, "slow@0 tidy@2 tidy@2"]);
});

test("a cancel runs finally blocks, whatever the code waits for", async () => {
  const waits = [
    () => flow.listen("a"),
    () => nap(9),
    () => nap(9).then(ok),
    () => flow.sleep(9).catch(ok),
    () => Promise.allSettled([flow.sleep(9)]),
    () => Promise.allSettled([nap(9), nap(8)]),
    () => Promise.any([flow.sleep(9), nap(9)]),
    () => Promise.race([flow.sleep(9), flow.listen("a")]),
    () => flow.race([() => flow.sleep(9), () => nap(9)]),
    () => flow.retry(() => flow.sleep(9), {}),
  ];
  for (const wait of waits) {
    const run = await started(() => tidying(() => wait().then(() => flow.call("ok"))));
    await run.cancel();
    await run.finish();
    const outcome = [run.status, run.elapsed, calls(run), run.inputsOf("tidy")];
    assert.deepEqual(outcome, ["cancelled", 1, "tidy@0", [true]], `${wait}`);
  }
});

test("inner code cleans up first, and every branch does", async () => {
  const inner = () => tidying(() => flow.sleep(9));
  for (const nest of [() => flow.retry(inner, {}), () => flow.race([inner, () => flow.sleep(9)])]) {
    const run = await started(() => tidying(nest));
    await run.cancel();
    assert.equal(calls(await run.finish()), "tidy@0 tidy@1");
  }
  const run = await started(() => Promise.all([flow.sleep(9), tidying(inner)]));
  await run.cancel();
  assert.equal(calls(await run.finish()), "tidy@0 tidy@1");
});

test("a cancel is not lost while a race waits for its losers", async () => {
  const run = await started(async () => {
    await flow.race([() => tidying(() => flow.sleep(9)), () => flow.call("ok")]);
    await flow.call("ok");
  });
  await run.cancel();
  assert.deepEqual([run.status, calls(run)], ["cancelled", "ok@0 tidy@0"]);
});

test("a block that times out cleans up", async () => {
  const run = await finished(() => flow.retry(() => tidying(() => flow.sleep(9)), { count: 1 }, { timeout: 2 }));
  assert.deepEqual([run.error.status, calls(run)], [408, "tidy@2 tidy@6"]);
});

test("a signal cancels its step", async () => {
  const run = await finished(() => flow.call("slow", 0, { signal: AbortSignal.timeout(2000) }));
  assert.deepEqual([run.error.status, run.elapsed], [408, 2]);
  const [commands] = await begin(() => {
    const controller = new AbortController();
    const heard = flow.listen("a", { signal: controller.signal });
    controller.abort();
    return heard.catch((thrown) => thrown.name);
  });
  assert.deepEqual([brief(commands), commands[2].output], [["listen 1 a", "cancel 1", "return 0"], "AbortError"]);
});

test("timers are steps", async () => {
  const run = await finished(async () => {
    const ticking = setInterval((name) => flow.call(name), 2000, "ok");
    clearTimeout(setTimeout(() => flow.call("down"), 1000));
    await nap(5);
    clearInterval(ticking);
    await nap(5);
    return performance.now();
  });
  assert.deepEqual([run.output, calls(run)], [10_000, "ok@2 ok@4"]);
});

test("a failure that nothing awaits fails the workflow when it ends", async () => {
  const forgetful = [
    () => flow.call("down"),
    () => flow.call("down").then(ok),
    () => flow.call("down").finally(ok),
    () => Promise.all([flow.call("down")]),
    () => flow.race([() => flow.call("down")]),
    async () => flow.call("down"),
    async () => void (await flow.call("down")),
  ];
  for (const forget of forgetful) {
    const run = await finished(async () => {
      forget();
      await flow.sleep(5);
    });
    assert.deepEqual([run.error?.status, run.elapsed], [503, 5], `${forget}`);
  }
});

test("a failure may be awaited late, or lose", async () => {
  const run = await finished(async () => {
    const early = (async () => await flow.call("down"))();
    await Promise.allSettled([Promise.all([flow.call("down"), flow.call("down")]), flow.sleep(5)]);
    return await early.catch((thrown) => thrown.status);
  });
  assert.equal(run.output, 503);
});

test("a bug in a forgotten branch or a timer is a crash at once", async () => {
  for (const forget of [async () => (await flow.call("ok")).field, () => setTimeout(() => null.field)]) {
    await assert.rejects(started(() => (forget(), flow.sleep(5))), /TypeError.*field/);
  }
});

test("a failure explains a wait that can never end", async () => {
  const run = await finished(() => new Promise((resolve) => flow.call("down").then(resolve)));
  assert.equal(run.error.status, 503);
});

test("a step that lacks an await is seen through", async () => {
  const run = await finished(() => {
    flow.call("slow");
    flow.sleep(99);
  });
  assert.deepEqual([run.status, run.elapsed], ["completed", 10]);
});

test("branches whose promises are dropped are seen through", async () => {
  const ship = async (seconds) => {
    await flow.call("slow");
    await flow.sleep(seconds);
    await flow.call("ok");
  };
  const twice = async () => {
    await flow.call("slow");
    await flow.call("ok");
  };
  const cases = [
    [() => [1, 2].forEach(async (seconds) => await ship(seconds)), "slow@0 slow@0 ok@11 ok@12"],
    [() => new Set([1])?.forEach(ship), "slow@0 ok@11"],
    [() => { [1].map(ship); }, "slow@0 ok@11"],
    [() => { twice(); }, "slow@0 ok@10"],
    [() => { flow.call("slow").then(() => flow.call("ok")); }, "slow@0 ok@10"],
  ];
  for (const [main, expected] of cases) {
    const run = await finished(main);
    assert.deepEqual([run.status, calls(run)], ["completed", expected]);
  }
  assert.equal((await finished(() => [1].forEach(async () => await flow.call("down")))).error.status, 503);
});

test("a loop in the background ends with the workflow, and is named unless it has `void`", async (context) => {
  const warn = context.mock.method(console, "warn", () => {});
  const beat = async () => {
    for (;;) await flow.sleep(60);
  };
  assert.equal((await started(() => void beat())).status, "completed");
  assert.equal(warn.mock.callCount(), 0);
  assert.equal((await started(() => { beat(); })).status, "completed");
  assert.match(warn.mock.calls[0].arguments[0], /a function that nothing awaits/);
});

test("a function whose promise nothing waits for is seen through, wherever the promise goes", async () => {
  const twice = async () => {
    await flow.call("slow");
    await flow.call("ok");
  };
  const forgetful = [
    async () => { const paid = twice(); return Boolean(paid); },
    async () => { if (twice()) return 1; },
    async () => { const jobs = []; jobs.push(twice()); },
    async () => { const order = { paid: twice?.() }; return Object.keys(order); },
    async (input) => typeof (input === null && twice()),
    async () => `${twice()}`,
    async () => twice().id,
    async () => { await [1].map(twice); },
    async () => { await Array.from([1], () => twice()); },
    async () => [1].filter(async () => await twice()),
    async () => { setTimeout(twice); await flow.sleep(1); },
  ];
  for (const main of forgetful) assert.equal(calls(await finished(main)), "slow@0 ok@10", `${main}`);
  const failed = await finished(async () => Boolean((async () => await flow.call("down"))()));
  assert.equal(failed.error.status, 503);
});

test("a function that is voided or has lost is cut off without a word", async (context) => {
  const warn = context.mock.method(console, "warn", () => {});
  const slow = async () => await flow.call("slow");
  const mains = [
    async () => { const work = slow(); void work; },
    async () => void [1].map(slow),
    async () => { const work = slow(); await Promise.race([work, flow.sleep(0)]); },
    () => Promise.race([slow(), flow.sleep(0)]),
    () => Promise.all([slow(), flow.call("down")]).catch(() => null),
    () => flow.race([async () => { slow(); [1].forEach(() => new Promise(ok)); await slow(); }, () => flow.sleep(0)]),
  ];
  for (const main of mains) {
    const run = await finished(main);
    assert.deepEqual([run.status, run.elapsed, warn.mock.callCount()], ["completed", 0, 0], `${main}`);
  }
});

test("a function that is called in a race swallows no event once it has lost", async () => {
  const next = async () => (await flow.listen("a")).data;
  const races = [
    () => Promise.race([next(), flow.sleep(1)]),
    () => Promise.any([...[1, 2].map(() => next()), flow.sleep(1)]),
    () => Promise.race([Promise.all([flow.listen("a"), flow.listen("b")]), flow.sleep(1)]),
  ];
  for (const race of races) {
    const run = await started(() => race().then(() => flow.sleep(9)).then(next));
    await run.advance(5);
    await run.send("a", "heard");
    assert.equal((await run.finish()).output, "heard", `${race}`);
  }
});

test("a function that is called in a race keeps a listener that other code can reach", async () => {
  const next = async () => (await flow.listen("a")).data;
  const helpers = [
    (cache) => (cache.next ??= next()),
    (cache) => (cache.next ??= new Promise((resolve) => flow.listen("a").then(({ data }) => resolve(data)))),
    async (cache) => (await (cache.next ??= flow.listen("a"))).data,
  ];
  for (const shared of helpers) {
    const run = await started(async () => {
      const cache = {};
      await Promise.race([shared(cache), flow.sleep(1)]);
      return await shared(cache);
    });
    await run.advance(5);
    assert.equal((await run.send("a", "heard")).output, "heard", `${shared}`);
  }
});

test("a loser that does swallow an event is named", async (context) => {
  const warn = context.mock.method(console, "warn", () => {});
  const next = () => flow.call("ok").then(() => flow.listen("a"));
  const run = await started(() => Promise.race([next(), flow.sleep(1)]).then(() => flow.sleep(9)));
  await run.advance(5);
  await run.send("a");
  assert.match(warn.mock.calls[0].arguments[0], /`flow.race`/);
});
