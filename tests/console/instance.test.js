import assert from "node:assert/strict";
import { button, consoleSuite, hasStatus, openTab, region, rowsWith, sees, task } from "./support/browser.js";
import { eventually } from "./support/server.js";

const test = consoleSuite(["order", "ship", "hold", "patient", "slow", "tick", "pause", "crash", "markup", "passes"]);

test("an order is started, retries, is approved and completes", async ({ page, open }) => {
  await open("");
  await button(page, "Start instance").click();
  const form = page.getByRole("dialog");
  await form.getByLabel("Workflow").selectOption("shop.order@1.2.0");
  assert.deepEqual(JSON.parse(await form.getByLabel("Input").inputValue()), { sku: "anchor", quantity: 1 });
  await form.getByLabel("Id", { exact: true }).fill("order-1");
  await button(form, "Start").click();

  await task(page, "charge, completed, 3 runs").waitFor();
  await task(page, "answer, waiting").and(page.locator("[aria-current]")).waitFor();
  assert.deepEqual(await rowsWith(page, "attempt"), [
    "charge attempt 1 faulted",
    "Backoff before attempt 2",
    "charge attempt 2 faulted",
    "Backoff before attempt 3",
    "charge attempt 3 completed",
  ]);
  assert.deepEqual(await page.locator(".run:has(.backoff) .number").allTextContents(), ["1 s", "2 s"]);
  await sees(page, /^\d+ saves$/);
  await page.getByRole("button", { name: "charge attempt 1" }).click();
  await sees(page, "the payment provider is unavailable");

  await button(page, "Send event").click();
  assert.equal(await form.getByLabel("Type").inputValue(), "com.example.approved");
  await button(form, "Send").click();
  await hasStatus(page, "completed");
  await task(page, "deadline, cancelled").waitFor();
  await sees((await openTab(page, "Data")).getByRole("figure", { name: "Output" }), "TRK-");

  await (await openTab(page, "Children")).getByRole("link").click();
  await task(page, "dispatch, completed").waitFor();
  await page.getByRole("link", { name: "order-1" }).click();
  await task(page, "ship, completed").waitFor();
});

test("a retry shows while it waits", async ({ page, server, open }) => {
  await server.start("patient", "retrying", "waiting");
  await open("instances/retrying");
  await sees(region(page, "Now"), /insist makes attempt 2 in (1 h|\d+ min)/);
  await task(page, "insist, waiting").waitFor();
  await task(page, "fail, faulted").waitFor();
  await page.getByTitle("A long wait, drawn short").waitFor();
});

test("each pass of a parallel loop gets its own end", async ({ page, server, open }) => {
  await server.start("passes", "passing", "waiting");
  await open("instances/passing");
  const rests = page.locator(".timeline .what", { hasText: "rest" });
  await rests.filter({ hasText: "completed" }).waitFor();
  const states = (await rests.allTextContents()).map((text) => text.split(" ").at(-1));
  assert.deepEqual(states, ["waiting", "completed"]);
});

test("a change of owner shows in the timeline", async ({ page, server, open }) => {
  await server.call("POST", "workflows/slow/instances?id=survivor");
  await eventually("it is saved while at work", async () => {
    const { entries } = await server.call("GET", "instances/survivor/history");
    return entries.some(({ task }) => task === "/do/0/save");
  });
  await server.crashAndRestart();
  await open("instances/survivor");
  await button(page, "Terminate").click();
  await button(page, "Terminate instance").click();
  await hasStatus(page, "cancelled");
  await page.getByRole("button", { name: "Taken over by web-1" }).click();
  await sees(page, /Host web-1, epoch \d+, became the owner/);
});

test("a scheduled run leads to its schedule, and that to its workflow", async ({ page, server, open }) => {
  const firstRun = async () => (await server.call("GET", "instances?workflow=tick")).instances.at(-1);
  await open(`instances/${(await eventually("it has run", firstRun)).id}`);
  await page.getByRole("link", { name: "$schedule.test.tick" }).click();
  await sees(page, "Schedule of");
  await page.getByRole("link", { name: "test.tick", exact: true }).click();
  await sees(region(page, "Definition"), "PT5S");
});

test("a suspended instance is resumed", async ({ page, server, open }) => {
  await server.start("pause", "paused", "suspended");
  await open("instances/paused");
  await task(page, "review, suspended").waitFor();
  await button(page, "Resume").click();
  await hasStatus(page, "completed");
  await task(page, "finish, completed").waitFor();
});

test("an instance is suspended, cancelled and purged", async ({ page, server, open }) => {
  await server.start("hold", "held", "waiting");
  await open("instances/held");
  await button(page, "Suspend").click();
  await hasStatus(page, "suspended");
  await button(page, "Cancel").click();
  await button(page, "Cancel instance").click();
  await hasStatus(page, "cancelled");
  await button(page, "Purge").click();
  await button(page, "Purge instance").click();
  await page.getByRole("heading", { name: "Instances" }).waitFor();
  await open("instances/held");
  await sees(page.getByRole("alert"), "no instance `held`");
});

test("a component's trap shows with its traceback", async ({ page, server, open }) => {
  await server.start("crash", "crashed", "suspended");
  await open("instances/crashed");
  await task(page, "explode, faulted").waitFor();
  const shown = await region(page, "Error").getByRole("figure", { name: "Traceback" }).locator("pre").textContent();
  assert.equal(shown, (await server.show("crashed")).error.traceback);
  await sees(await openTab(page, "Logs"), "panicked as asked");
});

test("a refused start says why, and keeps what was typed", async ({ page, open }) => {
  await open("workflows/shop.order");
  await button(page, "Start instance").click();
  const form = page.getByRole("dialog");
  await form.getByLabel("Input").fill("{sku: rope}");
  await button(form, "Start").click();
  await sees(form.getByRole("alert"), "The input is not JSON");
  await form.getByLabel("Input").fill('{"sku": "rope", "quantity": 1}');
  await form.getByLabel("Id", { exact: true }).fill("$mine");
  await button(form, "Start").click();
  await sees(form.getByRole("alert"), "cannot start with `$`");
  assert.match(await form.getByLabel("Input").inputValue(), /rope/);
});

test("large integers keep every digit, going in and coming out", async ({ page, open }) => {
  await open("workflows/test.hold");
  await button(page, "Start instance").click();
  const form = page.getByRole("dialog");
  await form.getByLabel("Input").fill('{"most": 9223372036854775807}');
  await button(form, "Start").click();
  await button(page, "Send event").click();
  await form.getByLabel("Type").fill("go");
  await form.getByLabel("Data").fill("-9223372036854775807");
  await button(form, "Send").click();
  await task(page, "answer, completed").click();
  const output = page.getByRole("figure", { name: "Output" }).locator("pre");
  const expected = '{"given":{"most":9223372036854775807},"heard":-9223372036854775807}';
  assert.equal((await output.textContent()).replace(/\s/g, ""), expected);
  await openTab(page, "Data");
  assert.equal((await output.textContent()).replace(/\s/g, ""), expected);
  await button(page, "Start again").click();
  assert.match(await form.getByLabel("Input").inputValue(), /9223372036854775807/);
});

test("markup in ids, task names, inputs, logs and errors is text", async ({ page, server, open }) => {
  const id = '<img src=x id=b>/?#%&"é';
  const text = "<script>alert(1)</script><img src=x id=c>";
  const isText = async (scope, markup) => {
    await sees(scope, markup);
    assert.equal(await page.locator("main :is(img, script), main text b, main code i").count(), 0);
  };
  await server.start("markup", id, "faulted", { text });
  await open("");
  await isText(region(page, "Failures"), "urn:<i>type</i>");
  await page.getByRole("link", { name: "</text><b>~/" }).click();
  await page.getByRole("link", { name: id }).click();
  await isText(page.locator("h1"), id);
  await isText(region(page, "Error"), text);
  await task(page, "</text><b>~/, faulted").waitFor();
  await isText(task(page, "<img src=x id=a>, completed"), "<img src=x id=a>");
  await isText(page.getByRole("tabpanel"), "<img src=x id=a>");
  await isText(await openTab(page, "Data"), text);
  await isText(await openTab(page, "Logs"), text);
  await isText(await openTab(page, "History"), "<img src=x id=a>");
  await open("workflows");
  await isText(page, "<img src=x id=title>");
});
