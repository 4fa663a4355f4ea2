import assert from "node:assert/strict";
import { button, consoleSuite, hasStatus, region, sees, task } from "./support/browser.js";

const test = consoleSuite(["hold", "shapes", "order", "ship"]);

const hasFocus = (locator) => locator.evaluate((element) => element === document.activeElement);

async function tabTo(page, locator) {
  await locator.waitFor();
  for (let presses = 0; !(await hasFocus(locator)); presses++) {
    assert.ok(presses < 60, `Tab never reaches ${locator}`);
    await page.keyboard.press("Tab");
  }
}

test("the keyboard alone starts, inspects and answers an instance", async ({ page, open }) => {
  const { keyboard } = page;
  const activate = (locator) => tabTo(page, locator).then(() => keyboard.press("Enter"));
  await open("");
  await activate(page.getByRole("link", { name: "Workflows" }));
  await activate(page.getByRole("link", { name: "test.hold" }));
  await task(page, "hear").waitFor();
  await activate(button(page, "Start instance"));
  await tabTo(page, page.getByRole("dialog").getByLabel("Id", { exact: true }));
  await keyboard.type("by-keys\n");

  await activate(task(page, "hear, waiting"));
  await page.getByRole("heading", { name: "hear" }).waitFor();
  await keyboard.press("ArrowDown");
  assert.ok(await hasFocus(task(page, "answer")));
  await tabTo(page, page.getByRole("tab", { name: "Timeline" }));
  await keyboard.press("ArrowRight");
  await page.getByRole("tabpanel", { name: "Data" }).waitFor();

  await activate(button(page, "Send event"));
  await keyboard.press("Escape");
  for (let refreshes = 0; refreshes < 2; refreshes++) await page.waitForResponse("**/v1/instances/by-keys");
  assert.ok(await hasFocus(button(page, "Send event")));
  await keyboard.press("Enter");
  await keyboard.press("Control+Enter");
  await hasStatus(page, "completed");
});

test(
  "no page is wider than a phone",
  async ({ page, server, open }) => {
    const id = "x".repeat(200);
    await server.start("shapes", id, "waiting");
    for (const [route, text] of [
      ["", "Limits and breakers"],
      ["instances", id],
      [`instances/${id}`, "waits for"],
      ["workflows", "Take an order"],
      ["workflows/test.shapes", "Definition"],
      ["deployments", "in force"],
      ["components", "probe.echo"],
    ]) {
      await open(route);
      await sees(page, text);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, route);
    }
  },
  { viewport: { width: 360, height: 740 } },
);

test(
  "the theme follows the system until one is chosen",
  async ({ page, open }) => {
    const isDark = () =>
      region(page, "Hosts").evaluate((card) => getComputedStyle(card).backgroundColor.match(/\d+/)[0] < 128);
    await open("");
    assert.ok(await isDark());
    await page.getByLabel("Switch between light and dark").click();
    await page.reload();
    assert.ok(!(await isDark()));
  },
  { colorScheme: "dark" },
);
