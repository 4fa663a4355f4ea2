// The SDK's console, on top of one that stands for the engine's.
import assert from "node:assert/strict";
import { test } from "node:test";

const shown = [];
for (const name of ["debug", "log", "info", "warn", "error"]) {
  // A bound function passes for a built-in one.
  console[name] = ((...values) => shown.push([name, ...values])).bind(null);
}
await import("../../sdk/typescript/console.ts");

/** In a native test, what is written to the host's log comes to `console.log`, after its level. */
function shownBy(name, ...values) {
  console[name](...values);
  return shown.pop();
}

test("placeholders are filled in", () => {
  const format = "%s %d %i %o %j%c 5%%";
  assert.deepEqual(shownBy("info", format, "a", 1.5, 2.5, [1], "b", "red", 7), ["info", 'a 1.5 2 [1] "b" 5%', 7]);
  assert.deepEqual(shownBy("warn", "%s %s", "%d"), ["warn", "%d %s"]);
  assert.deepEqual(shownBy("log", "5%%"), ["log", "5%%"]);
});

test("`debug` and `error` have their levels", () => {
  assert.deepEqual(shownBy("debug", "%d of", 1, { n: 2n }), ["log", 'debug: 1 of {"n":2}']);
  assert.deepEqual(shownBy("error", "failed", new RangeError("far")), ["log", "error: failed RangeError: far"]);
});

test("what JSON cannot hold is left to the engine", () => {
  assert.deepEqual(shownBy("error", "%s", new Map()), ["error", "%s", new Map()]);
});

test("the host is not called during the build", (context) => {
  globalThis.windlass$isBuilding = true;
  context.after(() => delete globalThis.windlass$isBuilding);
  assert.deepEqual(shownBy("error", "early"), ["error", "early"]);
});
