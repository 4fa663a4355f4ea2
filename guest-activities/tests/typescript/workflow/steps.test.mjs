import assert from "node:assert/strict";
import { test } from "node:test";

import { activities, Failure, flow, Timeout, workflows } from "../../../sdk/typescript/index.ts";
import { config, context, host, http, progress, sql } from "../../../sdk/typescript/index.ts";
import { start, takes, withHost } from "../../../sdk/typescript/testing.ts";
import { begin, brief, calls, done, event } from "./rounds.mjs";

const ok = (input) => input;
const down = () => Promise.reject(Failure.communication(503, "down"));
const mocks = { ok, undo: ok, down, slow: () => takes(10, "slow") };
const finished = async (main, input) => (await start(main, input, { mocks, component: "shop" })).finish();

test("a workflow is described with its settings", () => {
  const declared = workflows({ plain: ok, full: { run: ok, version: "2.0.0", inputSchema: {}, timeout: 1.5 } });
  const expected = ['{"name":"plain"}', '{"name":"full","version":"2.0.0","input":{},"timeout":{"milliseconds":1500}}'];
  assert.deepEqual(declared.describe(), expected);
  assert.throws(() => workflows({ odd: { run: ok, shedule: {} } }), /`odd` has no option `shedule`/);
});

test("each step is the command that the protocol names", async () => {
  const own = (input) => input;
  const ship_it = (input) => input;
  activities({ own });
  workflows({ ship_it });
  const [commands] = await begin(() => {
    flow.call(own, 1, { retry: { count: 2 }, timeout: 5, undo: ok, undoIfAttempted: true, repeatable: true });
    flow.http("POST", "https://shop.example/", { body: 2, secretHeaders: { key: { secret: "s" } } });
    flow.listen("a", { subject: "s", where: { n: 1 } });
    flow.emit("b", 3, { subject: flow.id });
    flow.callback("c", { expires: 2 });
    flow.child(ship_it, 4, { version: "1.0.0" });
    flow.spawn("other.job");
    flow.save();
    flow.label("plan", "gold");
  });
  const options = { retry: { count: 2 }, timeout: 5, undo: 1, undoIfAttempted: true, repeatable: true };
  const request = { method: "POST", url: "https://shop.example/", body: 2, secretHeaders: { key: { secret: "s" } } };
  assert.deepEqual(commands, [
    { do: "call", step: 2, name: "shop.own", input: 1, ...options },
    { do: "http", step: 3, input: request },
    { do: "listen", step: 4, name: "a", subject: "s", where: { n: 1 }, input: null },
    { do: "emit", step: 5, name: "b", subject: "i", input: 3 },
    { do: "callback", step: 6, input: { type: "c", expires: { milliseconds: 2000 } } },
    { do: "child", step: 7, name: "ship-it", version: "1.0.0", input: 4 },
    { do: "spawn", step: 8, name: "other.job", input: null },
    { do: "save", step: 9, input: null },
    { do: "label", name: "plan", value: "gold" },
  ]);
});

test("a sleep gives nothing, whatever the host passes on", async () => {
  const [, round] = await begin(() => flow.sleep(5));
  assert.equal((await round(done(1, 5)))[0].output, null);
});

test("large integers pass through steps", async () => {
  assert.equal((await finished((n) => flow.call("ok", n), 2n ** 63n)).output, 2n ** 63n);
});

test("a step's problem is readable, and is raised as it came", async () => {
  const error = { type: "urn:odd", status: 7, detail: "no", extra: [1] };
  let seen;
  const [, round] = await begin(async () => {
    try {
      await flow.call("a");
    } catch (thrown) {
      seen = [thrown instanceof Failure, thrown.status, thrown.problem.extra];
      throw thrown;
    }
  });
  assert.deepEqual(await round({ is: "failed", step: 1, error }), [{ do: "raise", stretch: 0, error }]);
  assert.deepEqual(seen, [true, 7, [1]]);
});

test("a listen that times out throws a Timeout", async () => {
  const run = await finished(() => flow.listen("a", { timeout: 60 }).catch((thrown) => thrown instanceof Timeout));
  assert.deepEqual([run.output, run.elapsed], [true, 60]);
});

test("a bug is a crash, and voids the round", async () => {
  const [commands] = await begin(function culprit() {
    flow.call("a");
    return null.field;
  });
  assert.deepEqual(brief(commands), ["crash"]);
  assert.match(commands[0].traceback, /TypeError[^]*culprit.*steps\.test\.mjs:\d+/);
});

test("mistakes are named", async () => {
  const mistakes = [
    [() => new Promise(() => {}), /can never come/],
    [() => flow.retry(() => new Promise(() => {}), {}), /can never come/],
    [() => flow.call("ok", 1, { retries: 3 }), /no option `retries`/],
    [() => flow.call("ok", 1, { retry: { delay: "1s" } }), /`delay` must be a number/],
    [() => flow.sleep("PT1S"), /times are in seconds/],
    [() => flow.call(function stray() {}), /`stray` is not in this component's `activities/],
    [() => flow.race([flow.sleep(1)]), /must be a function/],
    [() => ({ result: flow.sleep(1) }), /cannot hold a Promise/],
  ];
  for (const [main, message] of mistakes) await assert.rejects(finished(main), message);
});

test("a workflow has no grants, and an activity has no flow", async () => {
  const url = "https://shop.example/";
  const database = new sql.Database("a");
  const uses = [() => http.get(url), () => fetch(url), () => database.query(""), context.current, config.secret];
  uses.push(() => host.call("a"), () => progress(1), () => void fetch(url));
  for (const use of uses) await assert.rejects(finished(use), /crashed: TypeError: .*use an activity/);
  const refusal = await activities({ a: () => flow.sleep(1) }).run("a", "null").catch((error) => error.payload);
  assert.match(refusal.detail, /only in a workflow/);
});

test("a Retry undoes its block before each attempt", async () => {
  const run = await finished(() =>
    flow.retry(async (attempt) => {
      await flow.call("ok", attempt, { undo: (output) => flow.call("undo", output) });
      return attempt < 3 ? flow.call("down") : attempt;
    }, { delay: 1, exponential: true }),
  );
  assert.equal(calls(run), "ok@0 down@0 undo@0 ok@1 down@1 undo@1 ok@3");
  assert.deepEqual([run.output, run.inputsOf("undo")], [3, [1, 2]]);
});

test("handlers run latest first, after the function has failed", async () => {
  const run = await finished(async () => {
    await flow.compensate(() => flow.call("undo", "first"));
    await flow.call("slow", "second", { timeout: 1, undoIfAttempted: true, undo: (input) => flow.call("undo", input) });
  });
  assert.deepEqual([run.status, run.error.status, run.inputsOf("undo")], ["faulted", 408, ["second", "first"]]);
});

test("blocks side by side keep their steps, whatever wakes them", async () => {
  const [, round] = await begin(() => {
    const shared = flow.sleep(1);
    const block = (name) => async () => {
      await shared;
      await null;
      await Promise.all([flow.call(name), shared.then(() => flow.call(`${name}-branch`))]);
    };
    return Promise.all([flow.retry(block("a"), {}), flow.retry(block("b"), {}), shared.then(() => flow.call("c"))]);
  });
  await round({ is: "run", stretch: 2, attempt: 1 }, { is: "run", stretch: 3, attempt: 1 });
  const expected = ["call 4 c", "call 5 a in 2", "call 6 b in 3", "call 7 a-branch in 2", "call 8 b-branch in 3"];
  assert.deepEqual(brief(await round(done(1))), expected);
});

test("a request is answered or refused, and its event is plain JSON", async () => {
  const run = await start(async () => {
    await (await flow.listen("ask")).refuse("no", { status: 409 });
    const request = await flow.listen("ask");
    request.reply(request.data + 1);
    return request;
  });
  assert.equal(await run.ask("other"), "notTaken");
  assert.deepEqual(await run.ask("ask", 1), { problem: { status: 409, detail: "no" } });
  assert.deepEqual(await run.ask("ask", 1), { reply: 2 });
  assert.deepEqual(Object.keys(run.output), ["specversion", "id", "source", "time", "type", "data"]);
});

test("a computed query is sent when it changes", async () => {
  const [first, round] = await begin(async () => {
    let total = 0;
    flow.query("total", () => total);
    while (total < 5) total += (await flow.listen("add")).data;
  });
  assert.deepEqual(brief(first), ["listen 1 add", "query total"]);
  assert.deepEqual(brief(await round(event(1, "add", 0))), ["listen 2 add"]);
  assert.deepEqual((await round(event(2, "add", 5)))[0], { do: "query", name: "total", value: 5 });
});

test("a restart runs finally blocks and no catch block, also from within a block", async () => {
  const run = await finished(async (count) => {
    try {
      return count === 2 ? count : await flow.retry(() => flow.restart(count + 1), {});
    } catch {
      return "caught";
    } finally {
      await flow.call("ok", count);
    }
  }, 0);
  assert.deepEqual([run.output, run.inputsOf("ok")], [2, [0, 1, 2]]);
});

test("a body learns that its past is long", async () => {
  const [, round] = await begin(() => flow.sleep(1).then(() => flow.pastIsLong));
  assert.equal((await round({ is: "long" }, done(1)))[0].output, true);
});

test("the component's own activities and children run for real, on the virtual clock", async () => {
  const double = (number) => number * 2;
  const later = async (number) => {
    await flow.sleep(60);
    return [await flow.call(double, number), new Date().toISOString()];
  };
  activities({ double });
  workflows({ later });
  assert.deepEqual((await finished(() => flow.child(later, 2))).output, [4, "2030-01-01T00:01:00.000Z"]);
  await assert.rejects(finished(() => flow.call("shop.absent")), /`shop.absent`, which has no mock/);
});

test("HTTP gives the reply, and fails for another status", async () => {
  const get = (status) => start(() => flow.http("GET", "/"), null, { mocks: { http: () => ({ status, content: 1 }) } });
  assert.deepEqual((await get(201)).output, { status: 201, headers: {}, content: 1 });
  assert.equal((await get(404)).error.status, 404);
});

test("a misspelt mock is not ignored", async () => {
  const quote = () => "real";
  activities({ quote });
  const run = (mocks) => start(() => flow.call(quote), null, { mocks, component: "shop" });
  for (const name of ["shop.qoute", "quote", "store.quote"]) {
    await assert.rejects(run({ [name]: ok }), { message: new RegExp(`mock .${name}., and .shop.quote. ran for real`) });
  }
  assert.equal((await run({ "other.untaken": ok })).output, "real");
  assert.equal((await run({ "shop.quote": () => "mock", "shop.in-yaml": ok })).output, "mock");
});

test("a test can play the application", async () => {
  const published = [];
  const busy = new Failure("busy", { type: "urn:busy", status: 429, permanent: true, retryAfterMs: 5 });
  const functions = { echo: ok, busy: () => assert.fail(busy) };
  await withHost({ functions, config: { a: "b" }, onProgress: (value) => published.push(value) }, () => {
    progress(host.call("echo", [2n ** 64n, config.get("a")]));
    assert.throws(() => host.call("busy"), { problem: busy.problem });
  });
  assert.deepEqual(published, [[2n ** 64n, "b"]]);
  assert.throws(() => host.call("echo"), { status: 403 });
});

test("a Retry that gives up throws the very error that left its block", async () => {
  class Declined extends Failure {}
  for (const error of [new Declined("no"), new Error("wrapped", { cause: new Declined("no") })]) {
    const run = await finished(() => flow.retry(() => Promise.reject(error), { count: 1 }).catch((e) => e === error));
    assert.equal(run.output, true);
  }
  const block = (attempt) => (attempt === 1 ? Promise.reject(new Declined("no")) : flow.sleep(9));
  const run = await finished(() => flow.retry(block, { count: 1 }, { timeout: 1 }).catch((e) => e instanceof Timeout));
  assert.equal(run.output, true);
});

test("the build leaves the meaning of code as it is", async () => {
  async function redeclared(a, { b } = { b: 2 }, ...[c]) {
    var a, b, c;
    return [a, b, c];
  }
  const absent = null;
  const schema = { catch: (fallback) => fallback.call({ n: 1 }, 2), finally: (callback) => callback(3) };
  const run = await finished(async () => [
    await redeclared(1, undefined, 3),
    absent?.get().then(ok, ok).finally(ok) ?? absent?.get().id ?? "absent",
    schema.catch(function (more) { return this.n + more; }),
    schema.finally(ok),
  ]);
  assert.deepEqual(run.output, [[1, 2, 3], "absent", 3, 3]);
});
