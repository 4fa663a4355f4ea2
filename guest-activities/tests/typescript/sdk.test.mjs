import assert from "node:assert/strict";
import { test } from "node:test";

import { activities, config, Failure, http, sql } from "../../sdk/typescript/index.ts";
import { host } from "./host.mjs";

const run = (body, input = "null") => activities({ body }).run("body", input);
const failureOf = (body) => run(body).then(assert.fail, (error) => error.payload);

test("text and 64-bit integers stay intact", async () => {
  const text = '{"żółć":"日本 🦀","n":[9223372036854775807,-9223372036854775808,18446744073709551615,0.1,1e+300]}';
  assert.equal(await run(async (input) => input, text), text);
  const types = await run((input) => input.map((each) => typeof each), "[9007199254740991,9007199254740992]");
  assert.equal(types, '["number","bigint"]');
});

test("output that JSON cannot hold fails for good", async () => {
  for (const value of [NaN, new Map(), "\ud800", Promise.resolve()]) {
    assert.equal((await failureOf(() => ({ value }))).permanent, true);
  }
  assert.equal(await run(() => {}), "null");
});

test("an exception is a transient failure with its traceback", async () => {
  const failure = await failureOf(function culprit() {
    throw new RangeError("too far", { cause: new Error("root") });
  });
  assert.deepEqual([failure.detail, failure.permanent, failure.status], ["RangeError: too far", false, 500]);
  assert.match(failure.traceback, /culprit[^]*Caused by: Error: root/);
  assert.equal((await failureOf(() => Promise.reject({ code: 1 }))).detail, '{"code":1}');
});

test("a Failure keeps its fields", async () => {
  const options = { type: "urn:busy", status: 429, retryAfterMs: 1.5 };
  const failure = await failureOf(() => Promise.reject(new Failure("busy", options)));
  assert.deepEqual([failure.type, failure.detail, failure.status, failure.retryAfterMs], ["urn:busy", "busy", 429, 2n]);
  assert.equal((await failureOf(() => config.secret("key"))).status, 403);
});

test("a declaration is described", () => {
  const [described] = activities({ pay: { run() {}, persistOnClose: true, inputSchema: { type: "null" } } }).describe();
  assert.deepEqual([described.name, described.persistOnClose, described.inputSchema], ["pay", true, '{"type":"null"}']);
});

test("SQL values keep their types", () => {
  const values = [null, true, 1, 1.5, -(2n ** 63n), "ü", Uint8Array.of(1), { n: 2n ** 64n - 1n }];
  const row = new sql.Database("shop").queryOne("echo", ...values, 2n ** 63n);
  assert.deepEqual(Object.values(row), [...values, "9223372036854775808"]);
  assert.equal(host.statements.pop().join(), "null,boolean,integer,real,integer,text,blob,json,decimal");
  assert.throws(() => new sql.Database("shop").query("echo", 1, undefined), /\$2 is undefined/);
});

test("only an unavailable database is transient", async () => {
  const expected = { denied: 403, invalid: 500, constraint: 409, "too-large": 413, unavailable: 503 };
  for (const [kind, status] of Object.entries(expected)) {
    const failure = await failureOf(() => new sql.Database("shop").execute(kind));
    assert.deepEqual([failure.status, failure.permanent], [status, kind !== "unavailable"]);
  }
});

test("a savepoint closes when its work settles", async () => {
  const shop = new sql.Database("shop");
  host.statements = [];
  assert.equal(shop.savepoint(() => 7), 7);
  assert.throws(() => shop.savepoint(() => shop.execute("constraint")), { kind: "constraint" });
  await assert.rejects(shop.savepoint(() => Promise.reject(new Error("late"))));
  assert.equal(host.statements.join(), "savepoint,release,savepoint,rollback,savepoint,rollback");
});

test("a request is escaped and keyed, and its reply read whole", () => {
  host.reply = { status: 200, body: '{"ü":18446744073709551615}' };
  const options = { query: { q: "a&b", n: [0, 2], none: null }, json: [1], idempotent: true };
  assert.deepEqual(http.post("https://a.example/ü?x=1#top", options).throwForStatus().json(), { ü: 2n ** 64n - 1n });
  assert.deepEqual(host.sent, {
    method: "post",
    url: "HTTPS://a.example/%C3%BC?x=1&q=a%26b&n=0&n=2",
    headers: { "content-type": "application/json", "idempotency-key": "test-key", "content-length": "3" },
    body: "[1]",
  });
});

test("only a hopeless reply is permanent", async () => {
  const answered = (reply) => {
    host.reply = reply;
    return failureOf(() => http.get("https://a.example/?token=1").throwForStatus());
  };
  for (const status of [302, 400, 404, 408, 425, 429, 500]) {
    assert.equal((await answered({ status })).permanent, status === 400 || status === 404);
  }
  assert.equal((await answered({ status: 429, headers: { "Retry-After": "7" } })).retryAfterMs, 7000n);
  assert.equal((await answered({ error: "connection-refused" })).detail, "GET https://a.example/: connection-refused");
  const denied = await answered({ error: "HTTP-request-denied" });
  assert.deepEqual([denied.status, denied.permanent], [403, true]);
});
