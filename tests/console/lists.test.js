import assert from "node:assert/strict";
import { button, consoleSuite, hasStatus, region, sees, task } from "./support/browser.js";
import { eventually } from "./support/server.js";

const test = consoleSuite(["hold", "pause", "crash", "order", "ship"]);

const listed = (page) => region(page, "Instances").getByRole("link").allTextContents();
const lists = (page, ids) => eventually(`the list is ${ids}`, async () => `${await listed(page)}` === `${ids}`);

test("the overview shows statuses, throughput, failures, hosts and limits", async ({ page, server, open }) => {
  await open("");
  // What ends before the host's first report is in no rate.
  await sees(region(page, "Throughput"), "Completed 0/s");
  await Promise.all(["a", "b"].map((id) => server.start("crash", `crash-${id}`, "suspended")));
  await server.start("ship", "shipment", "completed", { order: "1" });
  await page.getByRole("link", { name: "Suspended 2" }).waitFor();
  await page.getByRole("link", { name: "Completed 1" }).waitFor();
  await eventually("the chart rises", async () => {
    const heights = (await page.locator('.chart [data-tone="completed"]').getAttribute("d")).match(/(?<=V)[\d.]+/g);
    return heights.some((height) => height < 100);
  });
  await region(page, "Hosts")
    .getByRole("row", { name: /web-1.*live ends in/ })
    .waitFor();
  await region(page, "Limits and breakers")
    .getByRole("row", { name: /shop.*closed 0 of 8/ })
    .waitFor();
  await region(page, "Failures")
    .getByRole("row", { name: /explode.*suspended 2/ })
    .getByRole("link")
    .click();
  await eventually("both are listed", async () => `${(await listed(page)).sort()}` === "crash-a,crash-b");
});

test("the overview lists a worker", async ({ page, server, open, t }) => {
  const connection = new AbortController();
  t.after(() => connection.abort());
  await server.connectWorker(
    { name: "<b>scorer</b>", activities: ["score"], capacity: 4, silence: "10m" },
    connection.signal,
  );
  await open("");
  await region(page, "Hosts")
    .getByRole("row", { name: /<b>scorer<.b>.*score.*0 of 4/ })
    .waitFor();
});

test("the list filters and pages, and acts on some or on all", async ({ page, server, open }) => {
  const ids = Array.from({ length: 55 }, (_, index) => `hold-${index}`);
  for (const id of ids) await server.call("POST", `workflows/hold/instances?id=${id}`);
  for (const id of ids) await server.reaches(id, "waiting");
  await server.start("pause", "bystander", "suspended");
  await open("instances");
  await page.getByLabel("Workflow").fill("hold");
  await page.keyboard.press("Enter");
  await lists(page, ids.slice(5).reverse());
  await button(page, "Older").click();
  await lists(page, ids.slice(0, 5).reverse());

  await page.getByLabel("Select hold-1").check();
  await page.getByLabel("Select hold-3").check();
  await button(page, "Suspend").click();
  await button(page.getByRole("dialog", { name: "Suspend 2 instances?" }), "Suspend").click();
  await button(page, "Suspended").click();
  await lists(page, ["hold-3", "hold-1"]);

  await open("instances?workflow=hold");
  await lists(page, ids.slice(5).reverse());
  await page.getByLabel("Select this page").check();
  await button(page, "Select all that match").click();
  await button(page, "Cancel").click();
  const question = page.getByRole("dialog", { name: "Cancel 55 instances?" });
  await button(question, "Go back").waitFor();
  await button(question, "Cancel instances").click();
  for (const id of ids) await server.reaches(id, "cancelled");
  assert.equal((await server.show("bystander")).status, "suspended");
});

test("a filter that cannot be read says why", async ({ page, open }) => {
  await open("instances?since=yesterday");
  await sees(page.getByRole("alert"), "`yesterday` is no time");
});

test("workflows show their versions, and components their functions and grants", async ({ page, open }) => {
  await open("workflows");
  await page.getByRole("link", { name: "1.2.0" }).click();
  await task(page, "charge").click();
  await sees(region(page, "Definition").getByRole("figure", { name: "charge" }), "shop.charge");
  await page.getByRole("link", { name: "Components" }).click();
  await sees(region(page, "shop"), "shop.reserve");
  await sees(region(page, "shop"), /^Databasesshop$/);
  await sees(region(page, "probe"), "it can reach nothing");
});

test("a page says when the server cannot be reached, and recovers", async ({ page, server, open }) => {
  await server.start("pause", "outage", "suspended");
  await open("instances/outage");
  await hasStatus(page, "suspended");
  await page.route("**/v1/**", (route) => route.abort());
  await sees(page.getByRole("alert"), "cannot be reached");
  await server.call("POST", "instances/outage/resume");
  await page.unroute("**/v1/**");
  await hasStatus(page, "completed");
  await page.getByRole("alert").waitFor({ state: "hidden" });
});
