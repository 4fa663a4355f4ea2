import assert from "node:assert/strict";
import { test } from "node:test";

import { activities, config, Failure, http, json, sql, wants } from "../../sdk/typescript/index.ts";
import { host } from "./host.mjs";

const run = (body, input = "null") => activities({ body }).run("body", input);
const failureOf = (body) => run(body).then(assert.fail, (error) => error.payload);

test("text and 64-bit integers stay intact", async () => {
  const text = '{"żółć":"日本 🦀","n":[9223372036854775807,-9223372036854775808,18446744073709551615,0.1,1e+300]}';
  assert.equal(await run(async (input) => input, text), text);
  const types = await run((input) => input.map((each) => typeof each), "[9007199254740991,9007199254740992]");
  assert.equal(types, '["number","bigint"]');
});

test("a number keeps its digits until it is changed", async () => {
  const text = '{"a":12345678901234567.89,"b":[0.12345678901234567891,1e400],"c":123456789012345678901234}';
  assert.equal(await run((input) => input, text), text);
  const changed = await run((input) => ({ ...input, a: input.a / 2, b: typeof input.b[0] }), text);
  assert.equal(changed, '{"a":6172839450617284,"b":"number","c":123456789012345678901234}');
});

test("index keys keep their place among keys that come and go", async () => {
  const change = (input) => {
    delete input.inner.gone;
    input.inner[0] = 0;
    return input;
  };
  const text = '{"inner":{"9":9,"gone":0,"__proto__":1,"3":0.12345678901234567891}}';
  assert.equal(await run(change, text), '{"inner":{"9":9,"__proto__":1,"3":0.12345678901234567891,"0":0}}');
});

test("any JSON is written as it was read", () => {
  let seed = 1;
  const pick = (choices) => choices[(seed = (seed * 48271) % (2 ** 31 - 1)) % choices.length];
  const keys = ["1", "0", "20", "_1", "a", '\\"5\\":', "\\\\", "\\\\ud83d", ""];
  const scalars = ["null", "-0.5", "9007199254740993", "1.00000000000000000001", ...keys.map((key) => `"${key}"`)];
  const some = (make) => [...new Set([pick(keys), pick(keys), pick(keys)])].map(make).join();
  const value = (depth) => (depth === 0 ? pick(scalars) : pick([list, object, () => pick(scalars)])(depth - 1));
  const list = (depth) => `[${some(() => value(depth))}]`;
  const object = (depth) => `{${some((key) => `"${key}":${value(depth)}`)}}`;
  for (let round = 0; round < 2000; round++) {
    const text = object(3);
    assert.equal(json.stringify(json.parse(text)), text);
  }
});

test("output that JSON cannot hold fails for good", async () => {
  for (const value of [NaN, new Map(), Promise.resolve()]) {
    assert.equal((await failureOf(() => ({ value }))).permanent, true);
  }
  assert.equal(await run(() => {}), "null");
});

test("what JSON would write as nothing is refused", () => {
  for (const [value, kind] of [
    [/a/, "a RegExp"],
    [new ArrayBuffer(1), "an ArrayBuffer"],
    [new WeakMap(), "a WeakMap"],
    [new Headers({ a: "b" }), "a Headers"],
    [new URLSearchParams("a=b"), "a URLSearchParams"],
    [(function* () {})(), "a Generator"],
    [new Date(NaN), "an invalid Date"],
    [Symbol(), "a symbol"],
  ]) {
    assert.throws(() => json.stringify({ value }), { message: `JSON cannot hold ${kind} (in \`value\`)` });
  }
  const kept = [new (class {})(), Object.create(null), new Float32Array(0), new URL("https://a.example"), null];
  assert.equal(json.stringify(kept), '[{},{},{},"https://a.example/",null]');
});

test("as JSON, an error keeps its message and its members", () => {
  const copy = (value) => JSON.parse(json.stringify(value));
  const error = Object.assign(new RangeError("far"), { code: 7 });
  assert.deepEqual(copy(error), { name: "RangeError", message: "far", code: 7 });
  assert.deepEqual(copy(new DOMException("late", "TimeoutError")), { name: "TimeoutError", message: "late" });
  const failure = Object.assign(new Failure("busy", { type: "urn:busy", status: 429 }), { code: 7 });
  const expected = { name: "Failure", type: "urn:busy", status: 429, permanent: false, detail: "busy", code: 7 };
  assert.deepEqual(copy(failure), expected);
  assert.deepEqual(JSON.parse(JSON.stringify(failure)), expected);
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

test("an error takes after a Failure that it holds", async () => {
  const inner = new TypeError("fetch failed", { cause: Failure.authorization("denied") });
  const failure = await failureOf(() => Promise.reject(Object.assign(new Error("no connection"), { inner })));
  assert.deepEqual([failure.detail, failure.status, failure.permanent], ["Error: no connection: denied", 403, true]);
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

test("a query and a form are flattened alike", () => {
  host.reply = { status: 200 };
  const values = { metadata: { order: 7n }, tag: ["a", null], items: [{ at: new Date(0) }], half: "\ud83d" };
  http.post("https://a.example/", { query: values, form: values });
  const expected = "metadata[order]=7&tag=a&items[0][at]=1970-01-01T00:00:00.000Z&half=\ufffd";
  assert.equal(decodeURIComponent(host.sent.url), `HTTPS://a.example/?${expected}`);
  assert.equal(decodeURIComponent(host.sent.body), expected);
  assert.equal(host.sent.headers["content-type"], "application/x-www-form-urlencoded");
});

test("bytes go out intact, and stay the caller's", () => {
  host.reply = { status: 200 };
  const bytes = Uint8Array.of(0, 255, 13);
  const bodyOf = (options) => http.post("https://a.example/", options) && host.sent.body;
  assert.equal(bodyOf({ body: bytes }), "\0\xff\r");
  assert.equal(bodyOf({ body: bytes.buffer }), "\0\xff\r");
  assert.equal(bodyOf({ form: { raw: bytes } }), "raw=%00%FF%0D");
  assert.ok(bodyOf({ files: { scan: { name: "a", content: bytes } } }).includes("stream\r\n\r\n\0\xff\r\r\n--"));
  assert.equal(bytes.length, 3);
});

test("what has no form is refused", () => {
  for (const [options, message] of [
    [{ query: { a: { b: new Map() } } }, /a Map as field `a\[b\]`/],
    [{ body: { a: 1 } }, /must be text or bytes/],
    [{ form: {}, json: {} }, /cannot go with/],
    [{ files: { a: Uint8Array.of(1) } }, /file `a` needs/],
    [{ files: { a: { name: "a", content: "", contentType: "a\r\nb: c" } } }, /content type of file `a`/],
  ]) {
    assert.throws(() => http.post("https://a.example/", options), { message, permanent: true });
  }
});

test("a reply's bytes are the same before and after its text is read", () => {
  for (const bytes of [[0xc3, 0xbc], [0xef, 0xbb, 0xbf, 0x61], [0xff]]) {
    host.reply = { status: 200, body: bytes };
    const [early, late] = [http.get("https://a.example/"), http.get("https://a.example/")];
    const kept = early.body;
    assert.equal(early.text(), late.text());
    assert.deepEqual([[...kept], [...late.body]], [bytes, bytes]);
  }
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

test("a body is sent as it is made, and a reply is read as it comes", () => {
  host.reply = { status: 200, body: "grüß\r\n\nlast" };
  const reply = http.stream("POST", "https://a.example/", { body: ["more than fits ", Uint8Array.of(33)].values() });
  assert.deepEqual([host.sent.body, host.sent.headers], ["more than fits !", {}]);
  assert.deepEqual(Array.from(reply.throwForStatus().lines()), ["grüß", "", "last"]);
});

test("wants are declared when the host asks", () => {
  wants.hostFunction("contacts.get", "to look up");
  assert.deepEqual(host.wants, []);
  activities({}).declareWants();
  assert.deepEqual(host.wants, [["host-function", "contacts.get", "to look up"]]);
});
