// Deployments, migration, reruns, schedules, queries and requests.

import assert from "node:assert/strict";
import { button, consoleSuite, dialog, hasStatus, loseAnswer, openTab, region, sees, task } from "./support/browser.js";
import { eventually, workflow } from "./support/server.js";

/** @param {string} type */
const listenFor = (type) => ({ listen: { to: { one: { with: { type } } } } });
const account = workflow(
  "account",
  [
    { open: { set: {}, export: { as: { plan: "basic" } } } },
    { change: { ...listenFor("change"), export: { as: "${ {plan: .[0].plan} }" } } },
    { confirm: { call: "reply", with: { now: "${ $context.plan }" } } },
    { close: listenFor("close") },
  ],
  { metadata: { labels: { email: "${ $workflow.input.email }" }, queries: { plan: "${ $context.plan }" } } },
);
const nightly = {
  ...workflow("nightly", [{ sweep: { set: {} } }], { metadata: { timezone: "Europe/Oslo" } }),
  schedule: { cron: "0 3 1 1 *" },
};
const schema = {
  type: "object",
  $defs: {
    line: {
      type: "object",
      properties: { count: { type: "integer", exclusiveMinimum: 2 }, next: { $ref: "#/$defs/line" } },
    },
  },
  properties: {
    lines: { type: "array", minItems: 1, items: { $ref: "#/$defs/line" } },
    note: { anyOf: [{ type: "null" }, { type: "string", minLength: 2 }] },
    debt: { type: "number", maximum: -5 },
    share: { type: "number", exclusiveMinimum: 0, exclusiveMaximum: 1 },
  },
};
const typed = { ...workflow("typed", [{ finish: { set: {} } }]), input: { schema: { document: schema } } };
const versions = ["1.9.0", "1.10.0-rc.1", "1.10.0", "1.2.0"].map((version) =>
  workflow("grown", [{ finish: { set: {} } }], { version }),
);
const long = workflow("long", [
  {
    each: {
      for: { in: "[range(3000)]" },
      do: [{ step: { set: { n: "${ $item }" } } }, { save: { if: "$item % 100 == 0", call: "persistencePoint" } }],
    },
  },
]);
const test = consoleSuite([account, nightly, typed, long, ...versions], { settings: 'history-size = "64KiB"' });

test("labels, context and queries show, and a request gets its reply", async ({ page, server, open }) => {
  await server.start("account", "ann", "waiting", { email: "a=1@example.com" });
  await server.start("account", "other", "waiting", { email: "b@example.com" });
  await open("instances/ann");
  const data = await openTab(page, "Data");
  await sees(data.getByRole("figure", { name: "Context" }), "basic");
  await sees(data.getByRole("figure", { name: "Query plan" }), "basic");
  await button(page, "Ask").click();
  const form = page.getByRole("dialog");
  await form.getByLabel("Data").fill('{"plan": "gold"}');
  await loseAnswer(page, /\/requests/);
  await button(form, "Ask").click();
  await sees(form.getByRole("alert"), "No answer came");
  await button(form, "Ask").click();
  await sees(form.getByRole("figure", { name: "Reply" }), "gold");
  await button(form, "Close").click();
  await sees(data.getByRole("figure", { name: "Query plan" }), "gold");

  await page.getByRole("link", { name: "email=a=1@example.com" }).click();
  await sees(region(page, "Instances"), /^1 instance$/);
  await page.getByLabel("Label", { exact: true }).fill("email=b@example.com");
  await page.keyboard.press("Enter");
  await page.getByRole("link", { name: "other" }).waitFor();
});

test("a migration reports first who fits, and the page follows the move", async ({ page, server, open }) => {
  const gate = { gate: { if: ".early == true", ...listenFor("go") } };
  await server.deploy("moving", [workflow("moving", [{ begin: { set: "${ . }" } }, gate, { hear: listenFor("go") }])]);
  await server.start("moving", "fits", "waiting", { early: true });
  await server.start("moving", "misfit", "waiting");
  const mended = [{ added: { set: {} } }, { begin: { set: "${ . }" } }, gate, { heed: listenFor("go") }];
  await server.deploy("moving", [workflow("moving", mended)]);

  await open("instances?workflow=moving");
  await page.getByLabel("Select this page").check();
  await button(page, "Select all that match").click();
  await button(page, "Migrate").click();
  const question = dialog(page, "Migrate 1 instance?");
  await sees(region(question, "Left out"), "misfit");
  const confirmation = page.waitForRequest(/actions\/migrate\?to=\w+$/);
  await button(question, "Migrate").click();
  await confirmation;
  await sees(page, "Migrate was accepted for 1 instance");
  assert.deepEqual([(await server.show("fits")).outdated, (await server.show("misfit")).outdated], [false, true]);

  await open("instances/misfit");
  await task(page, "hear, waiting").waitFor();
  await button(page, "Migrate").click();
  await dialog(page, "Nothing to migrate").getByLabel("Renamed").fill("hear=heed");
  await button(page, "Check again").click();
  await button(question, "Migrate").click();
  await task(page, "heed, waiting").waitFor();
  await task(page, "begin, completed").waitFor();
  await page.getByRole("button", { name: /^Migrated/ }).waitFor();
});

test("a rerun begins at a task, once, and the two are linked", async ({ page, server, open }) => {
  const first = { first: { set: { n: 1 } } };
  await server.deploy("redo", [workflow("redo", [first, { second: { set: '${ .n + "a" }' } }])]);
  await server.start("redo", "broken", "faulted");
  await server.deploy("redo", [workflow("redo", [first, { second: { set: "${ .n + 1 }" } }])]);
  await open("instances/broken");
  await button(page, "Rerun").click();
  const form = page.getByRole("dialog");
  assert.equal(await form.getByLabel("From task").inputValue(), "second");
  await form.getByLabel("Use the newest deployment").check();
  await loseAnswer(page, /\/rerun\?/);
  await button(form, "Rerun").click();
  await sees(form.getByRole("alert"), "No answer came");
  await button(form, "Rerun").click();
  await hasStatus(page, "completed");
  await task(page, "first").waitFor();
  assert.equal(await server.count("workflow=redo"), 2);
  await page.getByRole("link", { name: "broken", exact: true }).click();
  await sees(page, "Reruns");
});

test("a deployment is rolled back and a workflow undeployed, after saying what changes", async ({
  page,
  server,
  open,
}) => {
  const kept = workflow("kept", [{ finish: { set: {} } }]);
  const names = async () => (await server.call("GET", "workflows")).workflows.map(({ name }) => name);
  await server.deploy("rolling", [kept]);
  await server.deploy("rolling", [kept, workflow("mistake", [{ finish: { set: {} } }])]);
  await open("deployments");
  await button(region(page, "rolling"), "Roll back to it").click();
  await page
    .getByRole("dialog")
    .getByRole("row", { name: /removed workflow test.mistake/ })
    .waitFor();
  assert.ok((await names()).includes("mistake"));
  await button(page.getByRole("dialog"), "Roll back").click();
  await sees(page, "It was rolled back");
  assert.ok(!(await names()).includes("mistake"));

  await open("workflows/test.kept");
  await button(page, "Undeploy").click();
  await button(dialog(page, "Undeploy test.kept@1.0.0?"), "Undeploy").click();
  await page.getByRole("heading", { name: "Workflows" }).waitFor();
  assert.ok(!(await names()).includes("kept"));
});

test("a schedule shows its zone, next run and state, and can be paused", async ({ page, server, open }) => {
  await open("workflows");
  const schedules = region(page, "Schedules");
  await schedules.getByRole("row", { name: /Europe\/Oslo active next run: in .*-01-01 02:00:00.000 UTC/ }).waitFor();
  await button(schedules, "Pause").click();
  await sees(schedules, "paused");
  await button(schedules, "Resume").click();
  await sees(schedules, "active");
  await server.call("POST", "instances/$schedule.test.nightly/cancel");
  await open("workflows/test.nightly");
  await sees(schedules, "stopped");
  await button(schedules, "Resume").click();
  await sees(schedules, "active");
});

test("versions are in their own order", async ({ page, open }) => {
  await open("workflows");
  const row = page.getByRole("row", { name: "test.grown" });
  await row.waitFor();
  assert.deepEqual(await row.locator(".tags a").allTextContents(), ["1.10.0", "1.10.0-rc.1", "1.9.0", "1.2.0"]);
});

test("the outline of an input follows references, choices and bounds", async ({ page, open }) => {
  await open("workflows/test.typed");
  await button(page, "Start instance").click();
  const outline = JSON.parse(await page.getByLabel("Input").inputValue());
  assert.deepEqual(outline, { lines: [{ count: 3 }], note: "xx", debt: -5, share: 0.5 });
  await button(page, "Start").click();
  await hasStatus(page, "completed");
});

test("a history with a gap says so, and pages across it", async ({ page, server, open }) => {
  await server.start("long", "gapped", "completed");
  await open("instances/gapped?tab=history");
  const history = page.getByRole("tabpanel");
  const range = history.locator(".pager .muted");
  /** @param {string} name */
  async function turn(name) {
    const before = await range.textContent();
    await button(history, name).click();
    await eventually("the page turns", async () => (await range.textContent()) !== before);
  }
  const gap = history.getByRole("cell", { name: "dropped" });
  await turn("First");
  await sees(range, /^1 to /);
  while (!(await gap.count())) await turn("Later");
  await turn("Later");
  assert.equal(await gap.count(), 0);
  await openTab(page, "Timeline");
  await page.getByText("From the last").waitFor({ state: "hidden" });
  await task(page, "each, completed").waitFor();
});
