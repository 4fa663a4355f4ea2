// Workflows in code: the steps that were taken are drawn, and the host's own tasks are not.

import assert from "node:assert/strict";
import { join } from "node:path";
import { button, consoleSuite, dialog, hasStatus, openTab, region, rowsWith, sees, task } from "./support/browser.js";
import { GUESTS } from "./support/server.js";

const settings = `[activities.code]\ncomponent = ${JSON.stringify(join(GUESTS, "rust-probe.wasm"))}`;
const test = consoleSuite([], { settings });

const mirror = (input) => ({ op: "own", input });
const listen = (type) => ({ op: "listen", type });
const caught = (...ops) => ({ op: "try", ops });
const FAIL = { op: "fail", detail: "out of stock" };
const RETRY = { count: 1, delay: 0.01 };

/** @param {import("playwright-core").Page} page */
const cards = (page) =>
  region(page, "Diagram")
    .locator(".task")
    .evaluateAll((all) => all.map((card) => card.ariaLabel));

test("an instance's steps are drawn as they are taken", async ({ page, server, open }) => {
  const ops = [
    { op: "call", name: "code.mirror", input: 1, undo: mirror("undone") },
    caught({ op: "http", method: "GET", url: "no address" }),
    caught({ op: "call", name: "hasty.sleep", input: { ms: 600_000 }, retry: RETRY }),
    caught({ op: "retry", retry: RETRY, ops: [mirror(2), FAIL] }),
    { op: "query", name: "stage", value: "packing" },
    { op: "all", ops: [listen("go"), caught(mirror(3), { op: "child", name: "script", input: { ops: [] } })] },
    FAIL,
  ];
  await server.start("code.script", "shapes", "waiting", { ops });
  await open("instances/shapes");
  const waiting = task(page, "go, step 8, waiting");
  const [first, second] = [task(page, "code.mirror, step 9, completed"), task(page, "script, step 10, completed")];
  await second.waitFor();
  assert.equal(await waiting.getAttribute("aria-current"), "step");
  const [beside, above, below] = await Promise.all([waiting, first, second].map((card) => card.boundingBox()));
  assert.ok(Math.abs(beside.y - above.y) < 2 && beside.x < above.x, "branches stand side by side");
  assert.ok(Math.abs(above.x - below.x) < 2 && above.y < below.y, "the steps of one branch stand in a column");

  await task(page, "attempt 2, step 5, faulted").click();
  assert.deepEqual(await rowsWith(page, "step"), [
    "block step 5 · attempt 2 faulted",
    "code.mirror step 7 · attempt 2 completed",
  ]);
  const data = await openTab(page, "Data");
  await sees(data, "packing");
  assert.equal(await data.getByRole("figure", { name: "Context" }).count(), 0);

  await button(page, "Send event").click();
  await button(dialog(page, "Send an event"), "Send").click();
  await task(page, "undo code.mirror, step 1, undone").waitFor();
  assert.deepEqual(await cards(page), [
    "code.mirror, step 1, undone",
    "http, step 3, faulted",
    "hasty.sleep, step 4, faulted, 2 runs",
    "block, step 5, faulted",
    "attempt 1, step 5, faulted",
    "code.mirror, step 6, completed",
    "attempt 2, step 5, faulted",
    "code.mirror, step 7, completed",
    "go, step 8, completed",
    "code.mirror, step 9, completed",
    "script, step 10, completed",
    "undo code.mirror, step 1, undone",
    "code.mirror, step 11, completed",
  ]);
});

test("many steps are folded, in turn and side by side", async ({ page, server, open }) => {
  const inTurn = Array.from({ length: 120 }, () => ({ op: "emit", type: "tick", data: null }));
  const sideBySide = Array.from({ length: 12 }, (_, index) => listen(`part-${index}`));
  await server.start("code.script", "many", "waiting", { ops: [...inTurn, { op: "all", ops: sideBySide }] });
  await open("instances/many");
  await task(page, "71 earlier steps").waitFor();
  assert.equal((await cards(page)).length, 1 + 49 + 4 + 1);

  await task(page, "8 more steps").click();
  await task(page, "part-11, step 132, waiting").waitFor();
  await task(page, "71 earlier steps").press("Enter");
  await task(page, "tick, step 1, completed").waitFor();
  assert.equal((await cards(page)).length, 132);
});

test("a workflow in code is found, started, and rerun from a step", async ({ page, open }) => {
  await open("components");
  await region(page, "code").getByRole("link", { name: "code.script" }).click();
  await sees(region(page, "Code"), "This workflow is code: script in the component code.");
  assert.equal(await region(page, "Diagram").or(region(page, "Definition")).count(), 0);

  await button(page, "Start instance").click();
  const start = dialog(page, "Start an instance");
  await start.getByLabel("Id", { exact: true }).fill("source");
  await start.getByLabel("Input").fill(JSON.stringify({ ops: [mirror(1), mirror(2), mirror(3)] }));
  await button(start, "Start").click();
  await hasStatus(page, "completed");

  await button(page, "Rerun").click();
  const rerun = dialog(page, "Rerun source");
  await rerun.getByLabel("From step").fill("2");
  await button(rerun, "Rerun").click();
  await sees(page, "Rerun of");
  await task(page, "code.mirror, step 3, completed").waitFor();
  assert.deepEqual(await cards(page), ["Rerun", "code.mirror, step 2, completed", "code.mirror, step 3, completed"]);
});
