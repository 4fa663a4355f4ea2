// Source that is handed over, from `node sdk/bundle.mjs` to the exports that run it.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { exportsOf } from "../../sdk/typescript/top-level.mjs";

const SIZE = "export const activity = activities({ size: (text: string) => Buffer.byteLength(text) });";
const NAP = "export const workflow = workflows({ a: () => new Promise((wake) => setTimeout(wake, 1000)) });";

function bundled(context, app) {
  const cwd = mkdtempSync(join(tmpdir(), "windlass-bundle-"));
  context.after(() => rmSync(cwd, { recursive: true }));
  symlinkSync(fileURLToPath(new URL("../../sdk/typescript", import.meta.url)), join(cwd, "sdk"));
  writeFileSync(join(cwd, "app.ts"), `import { activities, flow, workflows } from "./sdk/index.ts";\n${app}`);
  const { status, stdout, stderr } = spawnSync(process.execPath, ["sdk/bundle.mjs"], { cwd, encoding: "utf8" });
  assert.deepEqual({ status, stderr }, { status: 0, stderr: "" });
  return stdout;
}

function given(source, missing) {
  const built = { activity: { describe: () => ["built"], declareWants() {} } };
  const modules = new Proxy({}, { get: (_, name) => (name === missing ? undefined : { get: () => source }) });
  return exportsOf(built, assert.fail, modules);
}

test("with no source, the built code runs", () => {
  const { activity, workflow } = given(undefined);
  assert.deepEqual([activity.describe(), workflow.describe()], [["built"], []]);
});

test("activities run from source, which has nothing of workflows", async (context) => {
  const source = bundled(context, SIZE);
  assert.equal(await given(source).activity.run("size", '"ż"'), "2");
  assert.doesNotMatch(source, /watchPromises|pastIsLong/);
  await assert.rejects(given(source, "wasi:io/poll@0.2.10").activity.describe(), /does not import wasi:io/);
});

test("a workflow runs from source, with the timers that the bundler gives it", async (context) => {
  const { activity, workflow } = given(bundled(context, NAP));
  assert.deepEqual([await activity.describe(), await workflow.describe()], [[], ['{"name":"a"}']]);
  assert.equal(await workflow.round('[{"is":"start","workflow":"a"}]'), '[{"do":"sleep","step":1,"input":1}]');
});

test("source that cannot be loaded throws, which is a trap", () => {
  assert.throws(() => given("}").activity.describe(), SyntaxError);
});

test("a file with a Unicode property in a pattern keeps its lines", (context) => {
  const source = bundled(context, String.raw`export const activity = activities({ a: () => /\p{L}/u.test("a") });`);
  assert.doesNotMatch(source, /\\p\{L\}/);
  assert.match(source, /app\.ts:2/);
});

test("a polyfill stays when the top-level code runs again", async (context) => {
  const { toLocaleString } = Number.prototype;
  context.after(() => Object.assign(Number.prototype, { toLocaleString }));
  const source = bundled(context, 'export const activity = activities({ a: () => (1).toLocaleString("de") });');
  await assert.rejects(given(source).activity.run("a", "null"));
  Number.prototype.toLocaleString = () => "eins";
  assert.equal(await given(source).activity.run("a", "null"), '"eins"');
});
