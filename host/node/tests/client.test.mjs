import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { inspect } from "node:util";

import * as windlass from "windlass-workflows";

import { killPrograms, serve, TOKEN } from "./support/processes.mjs";
import { inTurn, proxyTo } from "./support/proxy.mjs";
import { all, eventually, folderWith, rejection, TOGETHER, workflow } from "./support/scratch.mjs";

const { Client } = windlass;
const hear = (type) => `{listen: {to: {one: {with: {type: ${type}}}}}, output: {as: '.[0]'}}`;
const ACCOUNT = `
  - hear: ${hear("plan")}
  - refuse: {if: '. == "gold"', call: reply, with: {problem: {status: 503, detail: no gold}}, then: hear}
  - leave: {if: '. == "closed"', set: {closed: true}, then: end}
  - think: {if: '. == "slow"', do: [go: ${hear("go")}]}
  - change: {call: reply, with: {plan: '\${ . }'}, export: {as: '{plan: .}'}, then: hear}`;
const FILES = {
  "windlass.toml": "[tenants.acme]",
  "echo.yaml": workflow("echo", "[echo: {set: '${ . }'}]", "{labels: {team: '${ .team? }'}}"),
  "gate.yaml": workflow("gate", `[gate: ${hear("go")}]`),
  "crowd.yaml": workflow("crowd", `[gate: ${hear("everyone")}]`),
  "long.yaml": workflow("long", "[loop: {for: {in: '[range(1100)]'}, do: [step: {set: {a: 1}}]}]"),
  "fail.yaml": workflow("fail", "[fail: {raise: {error: {type: 'urn:test:no', status: 418, detail: never}}}]"),
  "account.yaml": workflow("account", ACCOUNT, "{queries: {'my/plan': '${ $context.plan }'}}"),
};

describe("the client", TOGETHER, () => {
  let url;
  let client;
  before(async () => {
    ({ url } = await serve(folderWith(FILES)));
    client = new Client(url, `${TOKEN}\n`);
  });
  after(killPrograms);

  async function deploy(tenant, text) {
    const headers = { authorization: `Bearer ${TOKEN}`, "windlass-tenant": tenant };
    const body = JSON.stringify({ name: "more", workflows: [{ file: "more.yaml", text }] });
    const answer = await fetch(`${url}/v1/deployments`, { method: "POST", headers, body });
    assert.equal(answer.status, 201, await answer.text());
  }

  const reaches = (instance, status) => eventually(async () => (await instance.view()).status === status);

  it("gives a large number back as that number", async () => {
    assert.deepEqual(await client.run("echo", { n: [2 ** 60, -1e16] }), { n: [2 ** 60, -1e16] });
  });

  it("starts, and gives exact outputs", async () => {
    const instance = await client.start("echo", { n: 2n ** 70n }, { id: "once" });
    assert.deepEqual(await instance.output(), { n: 2n ** 70n });
    assert.deepEqual(await client.run("test.echo@1.0.0", { n: 2n ** 70n }, { id: "once" }), { n: 2n ** 70n });
    await assert.rejects(client.start("echo", { n: 1 }, { id: "once" }), windlass.ConflictError);
    assert.equal(await client.run("echo", null, { id: "once", reuse: "ended" }), null);
    const later = await client.start("echo", {}, { at: new Date(Date.now() + 3_600_000) });
    assert.equal((await later.view()).status, "pending");
  });

  it("keeps ids as text", async () => {
    for (const id of ["a/b?c=d&e#f", "100% é+😀 ", "../x", "a/cancel"]) {
      const instance = await client.start("echo", id, { id });
      assert.deepEqual([instance.id, await client.instance(id).output()], [id, id]);
    }
    for (const id of ["", "..", undefined, 7, "\ud800"]) assert.throws(() => client.instance(id), TypeError);
  });

  it("has typed errors", async () => {
    const fault = await rejection(client.run("fail"));
    assert.ok(fault instanceof windlass.FaultedError);
    assert.deepEqual([fault.name, fault.problem.type, fault.problem.status], ["FaultedError", "urn:test:no", 418]);
    await assert.rejects(client.start("nothing"), windlass.NotFoundError);
    await assert.rejects(client.instance("nobody").wait(), windlass.NotFoundError);
    await assert.rejects(client.start("echo", {}, { id: "$x" }), windlass.InvalidError);
    await assert.rejects(new Client(url, "wrong").start("echo"), windlass.AccessError);
    await assert.rejects(client.start("echo", {}, { ID: "x" }), /no option `ID`/);
    assert.throws(() => new Client("localhost:7878", TOKEN), /must begin with http/);
    assert.ok(!inspect([client, fault], { depth: 9, showHidden: true }).includes(TOKEN));
  });

  it("sends, and starts by sending", async () => {
    const event = { type: "go", id: "e-1", data: 5 };
    assert.equal((await client.sendOrStart("gate", "sent", event)).started, true);
    assert.equal((await client.sendOrStart("gate", "sent", event)).duplicate, true);
    assert.equal(await client.instance("sent").output(), 5);
    await assert.rejects(client.instance("sent").send({ type: "go" }), windlass.ConflictError);
  });

  it("has 300 waits under way at once, and broadcasts", async () => {
    const instance = await client.start("crowd");
    let waits = 0;
    const proxy = await proxyTo(url, () => void waits++);
    const crowd = new Client(proxy.url, TOKEN).instance(instance.id);
    const outputs = Array.from({ length: 300 }, () => crowd.output());
    await eventually(() => waits >= 300);
    await reaches(instance, "waiting");
    await client.broadcast({ type: "everyone", data: "hello" });
    assert.deepEqual(new Set(await Promise.all(outputs)), new Set(["hello"]));
    proxy.close();
  });

  it("asks and queries", async () => {
    const account = await client.start("account");
    const plan = (data, more) => ({ type: "plan", data, ...more });
    assert.deepEqual(await account.ask(plan("pro")), { plan: "pro" });
    assert.equal(await account.query("my/plan"), "pro");

    const refusal = await rejection(account.ask(plan("gold")));
    assert.ok(refusal instanceof windlass.RequestRefusedError, refusal);
    assert.deepEqual([refusal.problem.status, refusal.problem.detail], [503, "no gold"]);
    await assert.rejects(account.ask({ type: "other" }, { waitMs: 50 }), windlass.RequestNotTakenError);

    const pending = await eventually(async () => {
      const error = await rejection(account.ask(plan("slow"), { waitMs: 300 }));
      return !(error instanceof windlass.RequestNotTakenError) && error;
    });
    assert.ok(pending instanceof windlass.RequestPendingError, pending);
    await account.send({ type: "go", data: "late" });
    assert.deepEqual(await account.ask(plan("slow", { id: pending.eventId })), { plan: "late" });
    await assert.rejects(account.ask(plan("closed")), windlass.RequestUnansweredError);
  });

  it("reads lists and histories page by page", async () => {
    const ids = ["t-1", "t-2", "t-3"];
    for (const id of ids) await client.run("echo", { team: "a=b&c" }, { id });
    const listed = await all(client.list({ labels: { team: "a=b&c" }, status: ["completed", "faulted"], pageSize: 2 }));
    assert.deepEqual(listed.map(({ id }) => id).sort(), ids);

    const long = await client.start("long");
    const { historyLength } = await long.wait();
    assert.ok(historyLength > 1000, `it has only ${historyLength} entries`);
    assert.equal((await all(long.history())).length, historyLength);
    assert.equal((await all(long.history({ from: 10 }))).length, historyLength - 10);
  });

  it("has the operator's actions", async () => {
    const instance = await client.start("gate");
    await instance.terminate({ dryRun: true });
    await instance.suspend();
    await assert.rejects(instance.output(), windlass.SuspendedError);
    await instance.resume();
    await reaches(instance, "waiting");
    await assert.rejects(instance.purge(), windlass.ConflictError);
    await instance.terminate();
    await assert.rejects(instance.output(), windlass.CancelledError);

    const rerun = await instance.rerun("gate");
    await rerun.send({ type: "go", data: 1 });
    assert.equal(await rerun.output(), 1);
    await rerun.purge();
    await assert.rejects(rerun.view(), windlass.NotFoundError);
  });

  it("works in a tenant, and migrates", async () => {
    const acme = client.tenant("acme");
    await deploy("acme", workflow("move", `[old: ${hear("go")}]`));
    const instance = await acme.start("move", {}, { id: "theirs" });
    await assert.rejects(client.instance("theirs").view(), windlass.NotFoundError);
    await reaches(new Client(url, TOKEN, { tenant: "acme" }).instance("theirs"), "waiting");
    assert.equal(await instance.migrate(), "current");

    await deploy("acme", workflow("move", `[new: ${hear("go")}, after: {set: {moved: true}}]`));
    await assert.rejects(instance.migrate(), { name: "ConflictError", message: /old/ });
    assert.notEqual(await instance.migrate({ map: { old: "new" } }), "current");
    await instance.send({ type: "go" });
    assert.deepEqual(await instance.output(), { moved: true });
  });

  it("starts and sends once, however many answers are lost", async () => {
    const decisions = [];
    const proxy = await proxyTo(url, inTurn(decisions));
    const unlucky = new Client(proxy.url, TOKEN);
    decisions.push(503, "lose", 429, "lose");
    await unlucky.run("echo", { team: "unlucky" });
    assert.equal((await all(client.list({ labels: { team: "unlucky" } }))).length, 1);

    await client.run("echo", {}, { id: "reused" });
    decisions.push("lose");
    await unlucky.run("echo", {}, { id: "reused", reuse: "ended" });
    assert.equal((await client.instance("reused").view()).run, 2);

    const account = await unlucky.start("account");
    decisions.push("lose");
    assert.equal((await account.send({ type: "other" })).duplicate, true);
    decisions.push("lose");
    await assert.rejects(account.suspend(), { name: "UnreachableError", mayHaveApplied: true });
    proxy.close();
  });

  it("fails over, and gives up on all but a wait", async () => {
    let isDown = false;
    let refusals = 0;
    const broken = await proxyTo(url, () => 502);
    const proxy = await proxyTo(url, () => (isDown ? (refusals++, 503) : undefined));
    assert.equal(await new Client([broken.url, proxy.url], TOKEN).run("echo", 1), 1);

    const hasty = new Client(proxy.url, TOKEN, { retryForMs: 0 });
    const instance = await hasty.start("gate");
    isDown = true;
    await assert.rejects(hasty.start("echo"), windlass.UnavailableError);
    const output = instance.output();
    await eventually(() => refusals > 3);
    isDown = false;
    await instance.send({ type: "go", data: 2 });
    assert.equal(await output, 2);

    broken.close();
    proxy.close();
    const nowhere = new Client(broken.url, TOKEN, { retryForMs: 0 });
    await assert.rejects(nowhere.start("echo"), { name: "UnreachableError", mayHaveApplied: false });
    await assert.rejects(nowhere.instance("a").wait(), windlass.UnreachableError);
  });

  it("stops waiting when it is aborted or closed", async () => {
    const own = new Client(url, TOKEN);
    const instance = await own.start("gate");
    await assert.rejects(instance.output({ signal: AbortSignal.timeout(20) }), { name: "TimeoutError" });
    const waiting = assert.rejects(instance.output(), windlass.ClosedError);
    await instance.view();
    await own[Symbol.asyncDispose]();
    await waiting;
  });
});
