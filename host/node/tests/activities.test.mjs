import assert from "node:assert/strict";
import { once } from "node:events";
import { after, before, describe, it } from "node:test";

import { App, CancelledError, Failure, FaultedError, json } from "windlass-workflows";
import { z } from "zod";

import {
  all,
  callers,
  eventually,
  folderWith,
  hasLogged,
  recordingLogger,
  rejection,
  TOGETHER,
  workflow,
} from "./support/scratch.mjs";

const STANDARD = "https://open-workflow-specification.org/spec/1.0.0/errors/";

const app = new App();
/** Each case gives the activity `step` a body of its own. */
const bodies = new Map();
const step = (input, context) => bodies.get(context.instance)(input, context);
app.activity(step);
app.activity({ name: "slow", timeout: "200ms" }, step);
app.activity({ name: "single", concurrency: 1 }, step);

const Rows = z.object({ day: z.coerce.date(), rows: z.array(z.object({ cents: z.int() })) });
app.activity({ name: "typed", input: Rows }, ({ day }) => day.getUTCFullYear());
const Known = z.string().refine(async (name) => name === "ada", "nobody has this name");
app.activity({ name: "known", input: Known }, (name) => name);

const RETRIED = "[again: {try: [step: {call: step}], catch: {retry: {delay: PT0.01S, limit: {attempt: {count: 3}}}}}]";

describe("activities", TOGETHER, () => {
  let host;
  before(async () => {
    const files = { ...callers("step", "slow", "single", "typed", "known"), "again.yaml": workflow("again", RETRIED) };
    host = await app.host({ cwd: folderWith(files), logger: recordingLogger() });
  });
  after(() => host?.close());

  function start(body, input = {}, name = "step") {
    const id = `case-${bodies.size}`;
    bodies.set(id, body);
    return host.start(name, input, { id });
  }
  const run = async (...args) => (await start(...args)).output();

  async function problemOf(output) {
    const error = await rejection(output);
    assert.ok(error instanceof FaultedError, error);
    return error.problem;
  }

  function throwing(thrown) {
    return () => {
      throw thrown;
    };
  }

  it("are sync or async, and may give nothing", async () => {
    assert.equal(await run((n) => n + 1, 1), 2);
    assert.equal(await run(async (n) => n + 1, 2), 3);
    assert.equal(await run(() => {}), null);
  });

  it("know their call, and log to history", async () => {
    const instance = await start((_, { log, tenant, workflow, instance, task, attempt, progress }) => {
      log.warn("%d rows \ud800", 7);
      return { tenant, workflow, instance, task, attempt, progress };
    });
    const expected = {
      tenant: "default",
      workflow: "test.step",
      instance: instance.id,
      task: "/do/0/step",
      attempt: 1,
    };
    assert.deepEqual(await instance.output(), expected);
    assert.ok(await hasLogged(instance, "7 rows \ufffd"));
  });

  it("get input that their schema has checked and converted", async () => {
    assert.equal(await host.run("typed", { day: "2027-01-02", rows: [] }), 2027);
    assert.equal(await host.run("known", "ada"), "ada");
    const problem = await problemOf(host.run("typed", { day: "2027-01-02", rows: [{ cents: 1 }, { cents: "2" }] }));
    assert.deepEqual([problem.type, problem.status, problem.permanent], [`${STANDARD}validation`, 400, true]);
    assert.match(problem.detail, /at `\/rows\/1\/cents`: .*expected number/);
    assert.match((await problemOf(host.run("known", "bob"))).detail, /nobody has this name/);
  });

  it("keep large integers, long decimals and the order of keys", async () => {
    const input = json.parse('{"id":9007199254740993,"price":12345678901234567.89,"7":[1.00000000000000000001]}');
    const output = await run((order) => ({ ...order, id: order.id + 2n }), input);
    assert.equal(
      json.stringify(output),
      '{"id":9007199254740995,"price":12345678901234567.89,"7":[1.00000000000000000001]}',
    );
  });

  it("choose their problem with a Failure, also one that is wrapped", async () => {
    const failure = new Failure("sold out", { type: "urn:shop:stock", status: 409, permanent: true });
    for (const thrown of [failure, new Error("the order failed", { cause: failure })]) {
      let calls = 0;
      const body = () => {
        calls += 1;
        throw thrown;
      };
      const problem = await problemOf(run(body, {}, "again"));
      assert.deepEqual([problem.type, problem.status, calls], ["urn:shop:stock", 409, 1]);
      assert.match(problem.detail, /sold out/);
    }
  });

  it("fail with a traceback when they throw anything else", async () => {
    const error = Object.assign(new RangeError("too far", { cause: new Error("the root") }), { key: "a-secret" });
    const instance = await start(throwing(error));
    const problem = await problemOf(instance.output());
    assert.deepEqual([problem.type, problem.detail], [`${STANDARD}runtime`, "RangeError: too far"]);
    assert.match(problem.traceback, /activities\.test\.mjs[^]*Caused by: Error: the root/);
    assert.doesNotMatch(JSON.stringify(await all(instance.history({ full: true }))), /a-secret/);
    for (const odd of [undefined, Object.create(null), new Error("long".repeat(1 << 20))]) {
      assert.equal((await problemOf(run(throwing(odd)))).status, 500);
    }
  });

  it("are retried after an exception", async () => {
    const body = (_, { attempt }) => (attempt < 3 ? Promise.reject(new Error("the line broke")) : attempt);
    assert.equal(await run(body, {}, "again"), 3);
  });

  it("are told when their progress is too large", async () => {
    const tooMuch = await problemOf(run((_, { heartbeat }) => heartbeat("x".repeat(1 << 20))));
    assert.match(tooMuch.detail, /the progress is 1048578 bytes/);
  });

  it("fail alone if their output is no JSON or too large", async () => {
    const [lost, large, fine] = await Promise.all([
      problemOf(run(() => ({ scores: [NaN] }))),
      problemOf(run(() => "é".repeat(8 << 20))),
      run(() => "fine"),
    ]);
    assert.deepEqual(
      [lost.detail, lost.permanent],
      ["the output is not JSON: JSON cannot hold NaN (at `/scores/0`)", true],
    );
    assert.deepEqual([large.kind, large.status, large.permanent], ["limit", 413, true]);
    assert.equal(fine, "fine");
  });

  it("take and give values that span many reads", async () => {
    const text = "é😀\n".repeat(50_000);
    assert.ok((await run((input) => input, text)) === text);
  });

  it("see a cancellation and a timeout as an abort", async () => {
    const reasons = [];
    const body = async (_, { signal, log }) => {
      log.info("waiting");
      if (!signal.aborted) await once(signal, "abort");
      reasons.push(signal.reason.name);
      return "half a result";
    };
    const instance = await start(body);
    await eventually(() => hasLogged(instance, "waiting"));
    await instance.cancel();
    await assert.rejects(instance.output(), CancelledError);
    // On a busy machine a call can time out before it has begun.
    await eventually(async () => {
      assert.equal((await problemOf(run(body, {}, "slow"))).type, `${STANDARD}timeout`);
      return reasons.length >= 2;
    });
    assert.deepEqual(new Set(reasons), new Set(["AbortError"]));
  });

  it("keep to their concurrency", async () => {
    let running = 0;
    const body = async () => {
      const others = running++;
      await host.run("known", "ada");
      running--;
      return others;
    };
    assert.deepEqual(await Promise.all([1, 2, 3].map(() => run(body, {}, "single"))), [0, 0, 0]);
  });

  it("are refused if they are declared wrongly or late", () => {
    const other = new App();
    other.activity("taken", step);
    assert.throws(() => other.activity(() => {}), /has no name/);
    assert.throws(() => other.activity("taken", step), /already an activity `taken`/);
    assert.throws(() => other.activity({ timeOut: "1s" }, step), /no option `timeOut`/);
    assert.throws(() => other.activity({ input: { type: "object" } }, step), /no Standard Schema/);
    assert.throws(() => other.activity(step, { name: "a" }), /activity\(options, run\)/);
    assert.throws(() => app.activity("late", step), /before host\(\) or work\(\)/);
  });
});
