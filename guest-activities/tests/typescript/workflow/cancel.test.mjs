import assert from "node:assert/strict";
import { test } from "node:test";

import { flow } from "../../../sdk/typescript/index.ts";
import { start, takes } from "../../../sdk/typescript/testing.ts";
import { calls } from "./rounds.mjs";

const ok = (input) => input;
const mocks = { ok, charge: () => takes(10), tidy: () => takes(1) };
const started = (main) => start(main, null, { mocks });
const finished = async (main) => (await started(main)).finish();
const cancelled = async (main) => (await (await started(main)).cancel()).finish();
const nap = (seconds) => new Promise((wake) => setTimeout(wake, seconds * 1000));
const never = () => new Promise(() => {});
const charge = async () => void (await flow.call("charge"));
const tidy = (input) => flow.call("tidy", input);

async function tidying(work, input) {
  try {
    return await work();
  } finally {
    await tidy(input);
  }
}

/** A lock whose `release` wakes the next that waits. */
function semaphore() {
  const waiting = [];
  let isFree = true;
  const release = () => (waiting.length > 0 ? waiting.shift()() : (isFree = true));
  return async (job) => {
    if (!isFree) await new Promise((wake) => waiting.push(wake));
    isFree = false;
    try {
      return await job();
    } finally {
      release();
    }
  };
}

/** A lock that is a chain of promises, which `settled` keeps from breaking. */
function chain(settled) {
  let tail = Promise.resolve();
  return (job) => {
    const result = tail.then(job);
    tail = settled(result);
    return result;
  };
}

/** A queue in which the end of one job starts the next at once. */
function pool(run) {
  const jobs = [];
  const next = () => {
    jobs.shift();
    if (jobs.length > 0) run(jobs[0], next);
  };
  return (job) =>
    new Promise((resolve) => {
      jobs.push(() => job().then(resolve));
      if (jobs.length === 1) run(jobs[0], next);
    });
}

const locks = [
  semaphore,
  () => chain((result) => result.catch(() => {})),
  () => chain((result) => result.then(ok, ok)),
];
const queues = [
  ...locks,
  () => pool((job, next) => job().finally(next)),
  () =>
    pool(async (job, next) => {
      try {
        await job();
      } finally {
        next();
      }
    }),
];
const batch = (queue) => Promise.all([1, 2, 3].map(() => queue(charge)));

test("a cancel, a lost race and a timeout stop queued work", async (context) => {
  context.mock.method(console, "warn", () => {});
  for (const queue of queues) {
    const work = () => tidying(() => batch(queue()));
    assert.equal(calls(await cancelled(work)), "charge@0 tidy@0", `${queue}`);
    const lost = await finished(() => flow.race([work, () => flow.sleep(15)]));
    assert.deepEqual([calls(lost), lost.elapsed], ["charge@0 charge@10 tidy@15", 16], `${queue}`);
    const late = await finished(() => flow.retry(work, { count: 0 }, { timeout: 5 }));
    assert.deepEqual([calls(late), late.error.status], ["charge@0 tidy@5", 408], `${queue}`);
  }
});

test("code that a package lets go on after a cancel takes no step", async () => {
  // The build does not see into `Function`, as it does not into a package.
  const swallowed = Function("promise", "return promise.catch(() => {})");
  const others = [charge, () => nap(1).then(charge), () => flow.race([charge]), () => flow.retry(charge, {})];
  for (const other of others) {
    const run = await cancelled(() => swallowed(flow.sleep(9)).then(other));
    assert.deepEqual([run.status, run.steps.length], ["cancelled", 1], `${other}`);
  }
});

test("a cleanup may take steps in any way", async () => {
  const ways = [
    [() => Promise.all([1, 2].map(() => tidy())), "tidy@0 tidy@0"],
    [() => nap(1).then(tidy), "tidy@1"],
    [() => new Promise((resolve) => setTimeout(() => resolve(tidy()), 1000)), "tidy@1"],
    [() => flow.retry(() => tidying(tidy), {}), "tidy@0 tidy@1"],
    [() => flow.race([() => tidying(() => batch(semaphore())), () => nap(5)]), "charge@0 tidy@5"],
    ...queues.map((queue) => [() => batch(queue()), "charge@0 charge@10 charge@20"]),
  ];
  for (const [way, expected] of ways) {
    const block = async () => {
      try {
        await flow.sleep(99);
      } finally {
        await way();
        await flow.call("ok");
      }
    };
    const callback = () => flow.sleep(99).finally(() => way().then(() => flow.call("ok")));
    for (const main of [block, callback]) assert.match(calls(await cancelled(main)), RegExp(`^${expected} ok@\\d+$`));
  }
});

test("a cleanup takes a step that it does not await, and names a function that it does not", async (context) => {
  const warn = context.mock.method(console, "warn", () => {});
  const run = await cancelled(async () => {
    try {
      await flow.sleep(9);
    } finally {
      tidy();
      charge();
    }
  });
  assert.deepEqual([calls(run), run.elapsed], ["tidy@0", 1]);
  assert.match(warn.mock.calls[0].arguments[0], /`finally`.*await/);
});

test("a function that is cleaning up lends its caller nothing", async () => {
  const swallowed = Function("promise", "return promise.catch(() => {})");
  const run = await cancelled(async () => {
    await swallowed(flow.sleep(9));
    await Promise.all([tidying(charge), charge()]);
  });
  assert.equal(calls(run), "tidy@0");
});

test("a cleanup that began before the cancel goes on, and handlers follow it", async () => {
  const run = await cancelled(async () => {
    await flow.compensate(() => flow.call("ok"));
    const held = flow.sleep(9).finally(tidy);
    try {
      flow.label("state", "closing");
    } finally {
      await new Promise((wake) => void held.finally(wake));
      await tidy();
    }
  });
  assert.equal(calls(run), "tidy@0 tidy@1 ok@2");
});

test("a cancel runs finally blocks around a wait for a plain promise, the innermost first", async () => {
  const endless = { [Symbol.asyncIterator]: () => ({ next: never }) };
  const inners = [
    () => tidying(never, "inner"),
    () => never().finally(() => tidy("inner")),
    () => Promise.all([tidying(never, "inner"), never()]),
    () => flow.race([() => tidying(never, "inner"), never]),
    () => flow.retry(() => tidying(never, "inner"), {}),
    async () => {
      try {
        await flow.call("ok");
        for await (const item of endless) ok(item);
      } finally {
        await tidy("inner");
      }
    },
  ];
  for (const inner of inners) {
    for (const outer of [() => tidying(inner, "outer"), () => inner().finally(() => tidy("outer"))]) {
      const run = await cancelled(() => (void flow.listen("a"), outer()));
      const outcome = [run.status, run.inputsOf("tidy"), run.elapsed];
      assert.deepEqual(outcome, ["cancelled", ["inner", "outer"], 2], `${inner}`);
    }
  }
});

test("a loser that waits for another's step cleans up, and leaves the step", async () => {
  const run = await finished(async () => {
    const shared = flow.call("charge");
    await flow.race([() => tidying(() => shared), () => flow.sleep(2)]);
    await shared;
  });
  assert.deepEqual([run.status, run.elapsed, calls(run)], ["completed", 10, "charge@0 tidy@2"]);
});

test("a branch is still itself after a sleep that is made by hand", async () => {
  const branch = (seconds) => async () => {
    await nap(seconds);
    await flow.call("charge");
    await flow.call("ok");
  };
  const run = await finished(() => flow.race([branch(1), branch(2)]).then(() => flow.sleep(99)));
  assert.equal(calls(run), "charge@1 charge@2 ok@11");
});

test("no fallback runs for a cancel", async () => {
  const seen = [];
  const fallback = () => seen.push("fallback");
  const waits = [() => flow.sleep(9).then(ok, fallback), () => flow.sleep(9)?.catch(fallback)];
  for (const wait of waits) await cancelled(async () => seen.push(await (async () => wait())()));
  assert.deepEqual(seen, []);
});

test("a lock outlives a holder or a waiter that is cancelled", async () => {
  for (const lock of locks) {
    for (const isHeld of [false, true]) {
      const run = await finished(async () => {
        const locked = lock();
        if (isHeld) void locked(() => flow.sleep(5));
        await flow.race([() => tidying(() => locked(charge)), () => flow.sleep(1)]);
        return locked(() => flow.call("ok", 42));
      });
      assert.deepEqual([run.output, run.inputsOf("charge").length], [42, isHeld ? 0 : 1], `${lock}`);
    }
    const locked = lock();
    assert.equal(calls(await cancelled(() => locked(charge).finally(() => locked(tidy)))), "charge@0 tidy@0");
  }
});

test("the disposal of a `using` is a cleanup", async () => {
  const resource = (name) => ({
    async [Symbol.asyncDispose ?? Symbol.for("Symbol.asyncDispose")]() {
      await tidy(name);
      await flow.call("ok");
    },
  });
  for (const wait of [never, () => batch(semaphore())]) {
    const run = await cancelled(async () => {
      await using outer = resource("outer");
      await using inner = resource("inner");
      await wait([outer, inner], flow.listen("a"));
    });
    assert.deepEqual(run.inputsOf("tidy"), ["inner", "outer"]);
    assert.match(calls(run), /^(charge@0 )?tidy@0 ok@1 tidy@1 ok@2$/);
  }
});

test("a cleanup that waits for no step is cut short, and is named", async (context) => {
  const warn = context.mock.method(console, "warn", () => {});
  await cancelled(() => tidying(() => flow.sleep(9)));
  assert.equal(warn.mock.callCount(), 0);
  assert.equal((await cancelled(() => flow.sleep(9).finally(never))).status, "cancelled");
  assert.match(warn.mock.calls[0].arguments[0], /`finally`.*goes no further/);
});

test("the disposal of a `using` in the head of a `for` is a cleanup", async () => {
  const resource = (name) => ({
    [Symbol.dispose ?? Symbol.for("Symbol.dispose")]: () => void tidy(name),
    async [Symbol.asyncDispose ?? Symbol.for("Symbol.asyncDispose")]() {
      await flow.call("ok");
      await tidy(name);
    },
  });
  const loops = [
    async (wait) => { for (using each of [resource("a"), resource("b")]) await wait(each); },
    async (wait) => { for (await using each of [resource("a"), resource("b")]) await wait(each); },
    async (wait) => { for await (await using each of [resource("a")]) { await wait(each); } },
    async (wait) => { for (using only = resource("a"); ; ) await wait(only); },
    async (wait) => { for (await using only = resource("a"); await wait(only); ); },
    async (wait) => { again: for (await using only = resource("a"); ; ) if (await wait(only)) continue again; },
  ];
  const swallowed = Function("promise", "return promise.catch(() => {})");
  for (const loop of loops) {
    for (const wait of [never, () => flow.sleep(9)]) {
      const run = await cancelled(() => (void flow.listen("a"), swallowed(loop(wait)).then(charge)));
      assert.deepEqual([run.status, run.inputsOf("tidy"), run.inputsOf("charge")], ["cancelled", ["a"], []], `${loop}`);
    }
  }
});
