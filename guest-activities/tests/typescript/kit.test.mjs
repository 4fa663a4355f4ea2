// What a native test finds must be what the engine gives.
import assert from "node:assert/strict";
import { test } from "node:test";

import { activities, context, Failure, flow, workflows } from "../../sdk/typescript/index.ts";
import { start } from "../../sdk/typescript/testing.ts";
import { failureOf } from "../../sdk/typescript/workflow/errors.ts";

const retry = { count: 5 };

/** The context of each call of `pay`, which fails while the attempt is below its input. */
async function contextsOf(main) {
  const seen = [];
  async function pay(needed) {
    await Promise.resolve();
    seen.push(context.current());
    if (context.current().attempt < needed) throw new Failure("not yet");
  }
  activities({ pay });
  workflows({ main });
  const run = await start(main, null, { component: "shop" });
  await run.finish();
  assert.equal(run.status, "completed");
  return seen;
}

/** Each call as its attempt, and a letter for its key. */
async function attemptsOf(main) {
  const seen = await contextsOf(main);
  const keys = [...new Set(seen.map((call) => call.idempotencyKey))];
  return seen.map((call) => call.attempt + "abcdefgh"[keys.indexOf(call.idempotencyKey)]).join(" ");
}

test("the attempts of a call are counted, and share a key that no other call has", async () => {
  const main = async () => {
    await flow.call("shop.pay", 3, { retry });
    await flow.call("shop.pay", 1);
    await flow.call("shop.pay", 2).catch(() => {});
    await flow.call("shop.pay", 2).catch(() => {});
  };
  assert.equal(await attemptsOf(main), "1a 2a 3a 1b 1c 1d");
  assert.equal(context.current().attempt, 1);
});

test("a call in a block has the block's attempt, and keeps its key until it completes", async () => {
  const block = async () => {
    await flow.call("shop.pay", 1);
    await flow.call("shop.pay", 3);
  };
  assert.equal(await attemptsOf(() => flow.retry(block, retry)), "1a 1b 2c 2b 3d 3b");
});

test("the nearest retry counts, and an outer one keeps the key", async () => {
  const inner = () => flow.retry(() => flow.call("shop.pay", 3), { count: 1 });
  const main = () => flow.retry(inner, { count: 1 }).catch(() => {});
  assert.equal(await attemptsOf(main), "1a 2a 1a 2a");
});

test("a call knows its workflow, instance and task", async () => {
  const ship_it = () => flow.call("shop.pay", 1);
  workflows({ ship_it });
  const seen = await contextsOf(async () => {
    await flow.call("shop.pay", 1);
    await flow.child(ship_it);
  });
  const places = seen.map(({ workflow, instance, task }) => `${workflow} ${instance} ${task}`);
  assert.deepEqual(places, ["shop.main test /do/0/shop.pay", "shop.ship-it test-1 /do/0/shop.pay"]);
});

test("as JSON, a step's failure is its problem, without the traceback", () => {
  const problem = { type: "urn:busy", status: 429, title: "Busy", detail: "busy", permanent: false };
  const failure = failureOf({ ...problem, traceback: "pay@app.ts:1" });
  assert.deepEqual(JSON.parse(JSON.stringify(failure)), { name: "Failure", ...problem });
});

test("`await using` may take steps", async () => {
  const main = async () => {
    await using lease = { [Symbol.asyncDispose]: () => flow.call("release") };
    await flow.call("use", typeof lease);
  };
  const run = await start(main, null, { mocks: { use() {}, release() {} } });
  assert.deepEqual(run.steps.map(({ name }) => name), ["use", "release"]);
});

test("a locale or options that the engine would ignore are refused", () => {
  const day = new Date(0);
  for (const ignored of [
    () => (12.5).toLocaleString("en-US"),
    () => (12.5).toLocaleString(undefined, { style: "percent" }),
    () => 12n.toLocaleString("de"),
    () => day.toLocaleString("de"),
    () => day.toLocaleDateString("de"),
    () => day.toLocaleTimeString("de"),
    () => ["a"].toLocaleString("de"),
    () => Uint16Array.of(1234).toLocaleString("de"),
    () => "a".localeCompare("b", "sv"),
    () => "a2".localeCompare("a10", undefined, { numeric: true }),
    () => "I".toLocaleLowerCase("tr-TR"),
    () => "i".toLocaleUpperCase(["az"]),
  ]) {
    assert.throws(ignored, { name: "TypeError", message: /would ignore .* no `Intl`; .*polyfill/ }, String(ignored));
  }
  assert.equal(typeof Intl, "undefined", "or a polyfill would not install itself");
});

test("what needs no locale works", () => {
  assert.equal((12).toLocaleString(), "12");
  assert.equal([1, 2].toLocaleString(undefined, undefined), "1,2");
  assert.ok("a".localeCompare("b") < 0);
  assert.equal("I".toLocaleLowerCase("en-US"), "i");
});
