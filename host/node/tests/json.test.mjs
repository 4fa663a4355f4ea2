import assert from "node:assert/strict";
import { test } from "node:test";

import { json } from "windlass-workflows";

function seeded(seed) {
  return (below) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return Math.floor((seed / 2 ** 32) * below);
  };
}

const NUMBERS = ["0", "-1.5", "9007199254740991", "-9007199254740993", "12345678901234567.89", "1e+400", "1e-400"];
const STRINGS = ['""', '"a\\"b"', '"\\\\"', '":12345678901234567"', '"é😀\\n"', '"{\\"7\\":"', '"]},"'];
const SCALARS = [...NUMBERS, ...STRINGS, "true", "false", "null"];
const KEYS = ['"a"', '"10"', '"7"', '"__proto__"', '"toJSON"', '""', '"\\""'];

/** Text in the form that `stringify` writes, with `gap` wherever space is allowed. */
function generate(random, gap, depth = 0) {
  const kind = depth === 0 ? random(2) : depth > 3 ? 2 : random(5);
  const value = () => generate(random, gap, depth + 1);
  if (kind === 0) return `[${gap}${Array.from({ length: random(4) }, value).join(`${gap},${gap}`)}${gap}]`;
  if (kind > 1) return SCALARS[random(SCALARS.length)];
  const members = KEYS.filter(() => random(3) === 0).map((key) => `${key}${gap}:${gap}${value()}`);
  return `{${gap}${members.join(`${gap},${gap}`)}${gap}}`;
}

function rounded(value) {
  if (typeof value === "bigint") return Number(value);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(rounded);
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, rounded(member)]));
}

test("generated JSON is written as it was read", () => {
  for (let seed = 1; seed <= 2000; seed++) {
    const compact = generate(seeded(seed * 7919), "");
    assert.equal(json.stringify(json.parse(compact)), compact);
    assert.equal(json.stringify(json.parse(generate(seeded(seed * 7919), " \n"))), compact);
  }
});

test("damaged JSON is read or refused as JSON.parse does", () => {
  const random = seeded(1);
  for (let round = 0; round < 3000; round++) {
    const whole = generate(random, "");
    const at = random(whole.length);
    const text = whole.slice(0, at) + '"\\,:[]{}0e-. '.charAt(random(14)) + whole.slice(at + random(3));
    let expected;
    try {
      expected = JSON.parse(text);
    } catch {
      assert.throws(() => json.parse(text), SyntaxError, text);
      continue;
    }
    assert.deepEqual(rounded(json.parse(text)), expected, text);
  }
});

test("an integer is a bigint from 2^53 on", () => {
  assert.deepEqual(json.parse("[9007199254740991,9007199254740992]"), [2 ** 53 - 1, 2n ** 53n]);
  assert.equal(json.parse("-9007199254740993"), -9007199254740993n);
});

test("sixteen digits are kept wherever a double would change them", () => {
  for (const text of ["[9007199254740993e1]", "[8000000000000001e-15]", "[8.000000000000001]", "[4503599627370495]"]) {
    assert.equal(json.stringify(json.parse(text)), text);
  }
});

test("a number that was changed loses the digits that it came with", () => {
  const prices = json.parse('{"net":12345678901234567.89,"tax":0.10000000000000000001}');
  prices.net = 1;
  assert.equal(json.stringify(prices), '{"net":1,"tax":0.10000000000000000001}');
});

test("what JSON.stringify writes whole is written the same", () => {
  class Point {
    x = 1;
  }
  const value = {
    at: new Date(0),
    url: new URL("https://a.example"),
    point: new Point(),
    no: undefined,
    in: [undefined],
  };
  assert.equal(json.stringify(value), JSON.stringify(value));
  assert.equal(json.stringify([Buffer.from("hi"), "\ud800"]), '[{"base64":"aGk="},"\ufffd"]');
});

test("what JSON would lose is refused, with its place", () => {
  const lost = [NaN, Infinity, () => {}, Symbol(), new Map(), new Set(), Promise.resolve(), new Error(), new Date(NaN)];
  for (const value of [...lost, /a/, new Float32Array(1), [].values()]) {
    assert.throws(() => json.stringify({ "a/b": [value] }), { name: "TypeError", message: /\(at `\/a~1b\/0`\)$/ });
  }
  const cycle = {};
  cycle.self = cycle;
  assert.throws(() => json.stringify(cycle), /a cycle/);
});
