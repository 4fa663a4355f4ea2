// An action touches what its confirmation states, and nothing else.

import assert from "node:assert/strict";
import {
  button,
  consoleSuite,
  dialog,
  hasStatus,
  holdBack,
  loseAnswer,
  region,
  sees,
  signIn,
} from "./support/browser.js";
import { OPERATOR_TOKEN, TENANT_TOKEN, eventually, workflow } from "./support/server.js";

const LISTEN = { hear: { listen: { to: { one: { with: { type: "go" } } } } } };
const RAISE = { raise: { error: { type: "urn:refused", status: 409 } } };
/** @param {string} name */
const quick = (name) => workflow(name, [{ finish: { set: {} } }]);
/** @param {string} name It waits, faults or completes, as its input says. */
const varied = (name) =>
  workflow(name, [{ refuse: { if: ".fail == true", ...RAISE } }, { hear: { if: ".wait == true", ...LISTEN.hear } }]);
const nested = workflow("nested", [
  { outer: { if: ".n != 0", input: { from: "${ {n: (.n + 1)} }" }, do: [{ inner: { set: "${ .n | error }" } }] } },
]);
const test = consoleSuite([
  ...["twin", "kept", "many", "once", "paged"].map(quick),
  ...["late", "mixed", "reused"].map(varied),
  nested,
  "hold",
]);

/** @param {import("playwright-core").Page} page */
async function selectAll(page) {
  await page.getByLabel("Select this page").check();
  await button(page, "Select all that match").click();
}

test("the tenant is in the address, and holds over a new sign-in and Back", async ({ page, server, open }) => {
  await server.acme.deploy("theirs", [quick("twin")]);
  await server.acme.startMany("twin", 2, "completed");
  await server.startMany("twin", 3, "completed");
  await open("instances");
  await page.getByLabel("Tenant").selectOption("acme");
  await page.waitForURL(/tenant=acme/);
  await sees(region(page, "Instances"), /^2 instances$/);
  await page.getByLabel("Workflow").fill("twin");
  await page.keyboard.press("Enter");
  await page.waitForURL(/tenant=acme&workflow=twin/);

  await page.evaluate(() => sessionStorage.clear());
  await page.reload();
  await signIn(page, OPERATOR_TOKEN);
  await page.getByLabel("Tenant").selectOption("default");
  await sees(region(page, "Instances"), /^3 instances$/);
  await page.goBack();
  await sees(region(page, "Instances"), /^2 instances$/);
  await selectAll(page);
  await button(page, "Purge").click();
  const question = dialog(page, "Purge 2 instances?");
  await sees(question, "In tenant acme");
  await sees(question, "workflow: twin");
  await button(question, "Purge").click();
  await sees(page, "No instance matches");
  assert.deepEqual([await server.acme.count("workflow=twin"), await server.count("workflow=twin")], [0, 3]);
});

test("a slow switch of tenant leaves nothing of the last one to act on", async ({ page, server, open }) => {
  await server.startMany("kept", 1, "completed");
  await open("instances?workflow=kept");
  await selectAll(page);
  const release = await holdBack(page, "**/v1/access");
  await page.getByLabel("Tenant").selectOption("acme");
  await sees(page, "Connecting");
  assert.equal(await page.getByRole("button").count(), 0);
  release();
  await sees(page, "No instances yet");
});

test("another tenant's address does not open in one's own", async ({ page, server }) => {
  await page.goto(`${server.origin}/console/#/instances?tenant=default`);
  await signIn(page, TENANT_TOKEN);
  await sees(page, "this token is another tenant's");
  await page.getByRole("link", { name: "Go to the overview" }).click();
  await page.waitForURL(/tenant=acme/);
});

test("nothing can be selected while the filter differs from the list", async ({ page, server, open }) => {
  await server.startMany("kept", 1, "completed");
  await open("instances");
  await selectAll(page);
  await page.getByLabel("Workflow").fill("kept");
  await sees(page, "The filter has changed");
  assert.equal(await button(page, "Purge").count(), 0);
  assert.ok(await page.getByLabel("Select this page").isDisabled());
});

test("an address that is not wholly understood lists nothing", async ({ page, open }) => {
  for (const [query, reason] of [
    ["worklfow=kept", "unknown parameter, `worklfow`"],
    ["workflow=", "`workflow` in the address is empty"],
    ["status=waiting&status=completed", "`status` more than once"],
  ]) {
    await open(`instances?${query}`);
    await sees(page.getByRole("alert"), reason);
    assert.equal(await page.getByRole("checkbox").count(), 0);
  }
});

test("instances that end while the question is open are not purged", async ({ page, server, open }) => {
  await server.startMany("late", 5, "completed");
  await server.startMany("late", 4, "waiting", { wait: true });
  await open("instances?workflow=late");
  await selectAll(page);
  await button(page, "Purge").click();
  const question = dialog(page, "Purge 5 instances?");
  await sees(question, "It is waiting: 4 instances");
  await server.call("POST", "actions/terminate?workflow=late");
  await eventually("they have ended", async () => (await server.count("workflow=late&status=cancelled")) === 4);
  await button(question, "Purge").click();
  await sees(page, "Purge was accepted for 5 instances");
  assert.equal(await server.count("workflow=late"), 4);
});

test("a count is exact over many pages, and a lost answer can be repeated", async ({ page, server, open }) => {
  await server.startMany("many", 270, "completed");
  await open("instances?workflow=many");
  await sees(region(page, "Instances"), /^270 instances$/);
  await selectAll(page);
  await page.getByRole("row").last().scrollIntoViewIfNeeded();
  assert.ok((await button(page, "Purge").boundingBox()).y >= 0);
  await button(page, "Purge").click();
  const question = dialog(page, "Purge 270 instances?");
  await loseAnswer(page, "**/v1/actions/purge");
  await button(question, "Purge").click();
  await sees(question.getByRole("alert"), "it is not known whether");
  await button(question, "Purge").click();
  await sees(dialog(page, "Purge was accepted for 20 instances"), "It is no longer there: 250 instances");
  assert.equal(await server.count("workflow=many"), 0);
});

test("resuming all takes the faulted ones, and says what it leaves out", async ({ page, server, open }) => {
  await server.startMany("mixed", 3, "faulted", { fail: true });
  await server.startMany("mixed", 2, "waiting", { wait: true });
  for (const statuses of ["", "&status=waiting,faulted"]) {
    await open(`instances?workflow=mixed${statuses}`);
    await selectAll(page);
    await button(page, "Resume").click();
    await sees(dialog(page, "Resume 3 instances?"), "It is waiting: 2 instances");
  }
  await button(page.getByRole("dialog"), "Resume").click();
  await sees(page, "Resume was accepted for 3 instances");
});

test("a row of failures leads to as many instances as it counts", async ({ page, server, open }) => {
  await server.startMany("nested", 2, "faulted", { n: "text" });
  await server.startMany("nested", 3, "faulted", { n: 1 });
  await open("");
  await region(page, "Failures")
    .getByRole("row", { name: /outer.* 2$/ })
    .getByRole("link")
    .click();
  await sees(region(page, "Instances"), /^2 instances$/);
});

test("a start whose answer is lost starts one instance", async ({ page, server, open }) => {
  await open("workflows/test.once");
  await button(page, "Start instance").click();
  await loseAnswer(page, "**/instances");
  await button(page, "Start").click();
  await sees(page.getByRole("alert"), "It is safe to press Start again");
  await button(page, "Start").click();
  await hasStatus(page, "completed");
  assert.equal(await server.count("workflow=once"), 1);
});

test("a start under a taken id begins a new run, or says that it has not", async ({ page, server, open }) => {
  await server.start("reused", "taken", "completed");
  await open("workflows/test.reused");
  await button(page, "Start instance").click();
  await page.getByLabel("Id", { exact: true }).fill("taken");
  await button(page, "Start").click();
  await sees(region(page, "Not started"), "taken exists, and is completed");
  await region(page, "Not started").getByRole("link").click();
  await button(page, "Start again").click();
  await page.getByLabel("Id", { exact: true }).fill("taken");
  await button(page, "Start").click();
  await sees(page, /^2, after /);
});

test("a page and its question stay with their own run of an id", async ({ page, server, open }) => {
  await server.start("reused", "handed-on", "completed");
  await open("instances/handed-on");
  await button(page, "Purge").click();
  const release = await holdBack(page, "**/v1/instances/handed-on");
  await page.waitForRequest("**/v1/instances/handed-on");
  await server.call("DELETE", "instances/handed-on");
  await server.start("once", "handed-on", "completed");
  await button(page, "Purge instance").click();
  await sees(page.getByRole("dialog"), "the instance is no longer there");
  release();
  await sees(region(page, "Gone"), "belongs to another instance");
  assert.equal(await button(page, "Purge").count(), 0);
  await button(page, "Show the new one").click();
  await page.getByRole("link", { name: "test.once 1.0.0" }).waitFor();
});

test("an action is busy until its slow answer comes, and is sent once", async ({ page, server, open }) => {
  await server.start("hold", "slow-answer", "waiting");
  await open("instances/slow-answer");
  const sent = [];
  page.on("request", (request) => request.url().includes("/actions/") && sent.push(request));
  const release = await holdBack(page, "**/v1/actions/*");
  await button(page, "Suspend").dblclick();
  for (let refreshes = 0; refreshes < 2; refreshes++) await page.waitForResponse("**/v1/instances/slow-answer");
  assert.equal(await button(page, "Suspend").getAttribute("aria-busy"), "true");
  release();
  await hasStatus(page, "suspended");
  assert.equal(sent.length, 1);
});

test("Back returns to the page of the list, and to the tab", async ({ page, server, open }) => {
  await server.startMany("paged", 51, "completed");
  await open("instances?workflow=paged");
  await button(page, "Older").click();
  await sees(page, "Page 2 · 1 instance");
  await region(page, "Instances").getByRole("link").click();
  await page.getByRole("tab", { name: "History" }).click();
  await page.getByRole("link", { name: "test.paged 1.0.0" }).click();
  await region(page, "Definition").waitFor();
  await page.goBack();
  await page.getByRole("tabpanel", { name: "History" }).waitFor();
  await page.goBack();
  await sees(page, "Page 2 · 1 instance");
});

test("a double click opens one form, and Esc keeps what is typed in it", async ({ page, open }) => {
  await open("workflows/test.once");
  await button(page, "Start instance").dblclick();
  await page.getByLabel("Input").fill('{"precious": 1}');
  await page.keyboard.press("Escape");
  await page.keyboard.press("Escape");
  await sees(page.getByRole("dialog"), "Choose Close to discard");
  assert.equal(await page.locator("dialog").count(), 1);
});

test(
  "on a phone the list names each instance's workflow",
  async ({ page, server, open }) => {
    await server.startMany("kept", 1, "completed");
    await open("instances?workflow=kept");
    await sees(region(page, "Instances"), "test.kept");
  },
  { viewport: { width: 360, height: 740 } },
);
