// A token is offered what its role allows, and history names it.

import assert from "node:assert/strict";
import { button, consoleSuite, hasStatus, openTab, region, sees, signIn } from "./support/browser.js";
import { workflow } from "./support/server.js";

const hear = { listen: { to: { one: { with: { type: "go" } } } } };
const test = consoleSuite([workflow("guarded", [{ hear }], { metadata: { queries: { plan: '${ "basic" }' } } })]);

/** @param {import("playwright-core").Page} page */
const offered = (page) => page.locator(".page-header button").allTextContents();

/** Signs in with a new token, and returns the list that will hold the requests refused to it. @param {object} order */
async function signInAs({ page, server }, order) {
  const refused = [];
  page.on("response", (answer) => answer.status() === 403 && refused.push(answer.url()));
  const { token } = await server.call("POST", "tokens", order);
  await page.goto(`${server.origin}/console/`);
  await signIn(page, token);
  await page.getByLabel("Sign out").waitFor();
  return refused;
}

const OPERATING = ["Send event", "Ask", "Suspend", "Cancel", "Terminate"];
for (const [role, onInstance, onWorkflow] of [
  ["read", [], []],
  ["operate", OPERATING, ["Start instance"]],
  ["deploy", OPERATING, ["Undeploy", "Start instance"]],
]) {
  test(`the role ${role} is offered only what it allows`, async ({ page, server, open }) => {
    await server.start("guarded", role, "waiting");
    const refused = await signInAs({ page, server }, { role });
    await region(page, "Throughput").waitFor();
    await open(`instances/${role}`);
    await hasStatus(page, "waiting");
    assert.deepEqual(await offered(page), onInstance);
    await open("workflows/test.guarded");
    await region(page, "Definition").waitFor();
    assert.deepEqual(await offered(page), onWorkflow);
    await open("instances");
    await page.getByRole("link", { name: role, exact: true }).waitFor();
    assert.equal(await page.getByLabel("Select this page").count(), role === "read" ? 0 : 1);
    assert.deepEqual(refused, []);
  });
}

test("the role start gets pages that it may read", async ({ page, server }) => {
  const refused = await signInAs({ page, server }, { role: "start", workflows: ["test.guarded"] });
  await button(page, "Start instance").click();
  await button(page, "Start").click();
  await sees(page.getByRole("figure", { name: "Query plan" }), "basic");
  await hasStatus(page, "waiting");
  assert.deepEqual(await offered(page), ["Send event", "Ask"]);
  await button(page, "Send event").click();
  await button(page, "Send").click();
  await hasStatus(page, "completed");
  assert.deepEqual(refused, []);
});

test("an instance says which token acted", async ({ page, server }) => {
  await signInAs({ page, server }, { role: "operate", name: "night-shift" });
  await button(page, "Start instance").click();
  await button(page, "Start").click();
  await sees(page, /^Started bynight-shift/);
  await button(page, "Suspend").click();
  await page.getByRole("button", { name: "Suspended by night-shift" }).waitFor();
  await sees(await openTab(page, "History"), "by night-shift");
});
