import assert from "node:assert/strict";
import { button, consoleSuite, hasStatus, openTab, region, sees, task } from "./support/browser.js";

const steps = Array.from({ length: 1000 }, (_, index) => ({
  [`step${index}`]: index === 900 ? { call: "suspend" } : { set: {} },
}));
const wide = { document: { dsl: "1.0.3", namespace: "test", name: "wide", version: "1.0.0" }, do: steps };
const test = consoleSuite(["shapes", "long", "skips", wide]);

async function isInView(page, label) {
  const [box, view] = await Promise.all([task(page, label).boundingBox(), page.locator(".viewport").boundingBox()]);
  return box.y >= view.y && box.y + box.height <= view.y + view.height;
}

test("every kind of task is drawn, and marked from history", async ({ page, server, open }) => {
  await server.start("shapes", "shapes", "waiting");
  await open("instances/shapes");
  await task(page, "stream, waiting").waitFor();
  const tasks = await region(page, "Diagram")
    .locator(".task")
    .evaluateAll((all) => all.map((each) => ({ label: each.ariaLabel, box: each.getBoundingClientRect().toJSON() })));
  assert.deepEqual(
    tasks.map(({ label }) => label),
    [
      ...["count, completed, 3 runs", "decide, completed, 3 runs", "refuse", "optional, skipped"],
      ...["rows, completed", "insert, completed, 4 runs"],
      ...["guard, completed", "book, undone", "unbook, completed", "fail, faulted", "recover, completed"],
      ...["both, running", "clean, completed", "stream, waiting", "note", "finish"],
      ...["tidy, completed", "sweep, completed"],
    ],
  );
  for (const [index, { label, box: a }] of tasks.entries()) {
    const overlaps = ({ box: b }) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    assert.equal(tasks.slice(index + 1).find(overlaps), undefined, label);
  }
  // `again` goes back and `enough` leaps ahead; `never` leads to the next task anyway.
  assert.equal(await page.locator(".edge.jump").count(), 2);
});

test("a task that can be skipped leads on to the next, whatever its `then` says", async ({ page, server, open }) => {
  await server.start("skips", "skips", "waiting");
  await open("instances/skips");
  await task(page, "hold, waiting").waitFor();
  const diagram = region(page, "Diagram");
  assert.equal(await diagram.getByText("if skipped").count(), 4);
  // From the start through six tasks to the end.
  assert.equal(await diagram.locator(".edge.arrow:not(.jump, .dashed)").count(), 7);
  // `leap` has a jump. `refuse` raises or is skipped, so its `then` is never followed.
  assert.equal(await diagram.locator(".edge.jump").count(), 1);
  assert.equal(await diagram.getByText("then end").count(), 1);
});

test("unread events, and compensation that ran or did not, are in the timeline", async ({ page, server, open }) => {
  for (const action of ["cancel", "terminate"]) {
    await server.start("skips", action, "waiting");
    await server.call("POST", `instances/${action}/events`, { id: "1", source: "/test", type: "stray", data: "lost" });
    await server.call("POST", `instances/${action}/${action}`);
    await server.reaches(action, "cancelled");
  }
  await open("instances/cancel");
  await task(page, "book, undone").waitFor();
  await page.getByRole("button", { name: /^Undone book/ }).waitFor();
  await page.getByRole("button", { name: /^Unread event stray/ }).click();
  await sees(page, /lost/);
  await open("instances/terminate");
  await page.getByRole("button", { name: /^Not undone 1 handler/ }).waitFor();
  await sees(await openTab(page, "History"), "compensationSkipped");
});

test("a diagram of 1,000 tasks opens at the live position, and can be searched", async ({ page, server, open }) => {
  await server.start("wide", "wide", "suspended");
  await open("instances/wide");
  await page.locator('[aria-label="step0, completed"]').waitFor();
  assert.ok(await isInView(page, "step900, suspended"));
  await page.getByLabel("Find a task").fill("step123");
  assert.ok(await isInView(page, "step123, completed"));
  assert.ok(!(await isInView(page, "step900, suspended")));
  await page.getByLabel("Follow the current task").click();
  assert.ok(await isInView(page, "step900, suspended"));
});

test("a history of 100,000 entries opens with one page from its end", async ({ page, server, open }) => {
  await server.start("long", "long", "completed");
  const { historyLength } = await server.show("long");
  assert.ok(historyLength > 100_000);
  // Later requests are held back, so the page has to open without them.
  const asked = [];
  const allowed = new AbortController();
  const whenAllowed = new Promise((resolve) => (allowed.signal.onabort = resolve));
  await page.route("**/history?*", async (route) => {
    if (asked.push(new URL(route.request().url()).search) > 1) await whenAllowed;
    await route.continue();
  });
  await open("");
  const began = performance.now();
  await open("instances/long");
  await hasStatus(page, "completed");
  console.log(
    `figure: an instance with ${historyLength} entries opened in ${Math.round(performance.now() - began)} ms`,
  );
  await task(page, "last, completed").waitFor();
  assert.equal(asked[0], `?from=${historyLength - 200}&limit=200`);
  allowed.abort();
  await sees(page, "From the last 5,000 of");
  const history = await openTab(page, "History");
  await button(history, "First").click();
  await sees(history, /^1 to 100 of/);
  await button(history, "Later").click();
  await sees(history, /^101 to 200 of/);
});
