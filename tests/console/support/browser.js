// Headless Chromium, and tests that each get a fresh profile in it.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { once } from "node:events";
import { delimiter, join, resolve } from "node:path";
import { after, before, test } from "node:test";
import { chromium } from "playwright-core";
import { PATIENCE_MS, serve } from "./server.js";

const onPath = (name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name));
const executablePath = process.env.CHROMIUM ?? ["chromium", "chromium-browser"].flatMap(onPath).find(existsSync);
const lacksChromium = !executablePath && "Chromium is not on PATH, and CHROMIUM is not set";

const FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

/** Serves the console from a folder, under the binary's own policy, so that a change to it needs no build. */
async function serveFilesFrom(folder, context, origin) {
  const policy = (await fetch(`${origin}/console/`)).headers.get("content-security-policy");
  await context.route("**/console/**", (route) => {
    const name = new URL(route.request().url()).pathname.split("/console/")[1] || "index.html";
    const path = resolve(import.meta.dirname, "../../..", folder, name);
    return route.fulfill({ path, headers: { "content-security-policy": policy } });
  });
}

/**
 * Starts a server with `workflows` for a file of tests, and returns the function that declares one.
 * A test fails if a page throws, breaks the content security policy, or asks another site for anything.
 */
export function consoleSuite(workflows, { settings = "", start = serve, lacks = false } = {}) {
  const skip = lacksChromium || lacks;
  assert.ok(!(skip && process.env.CI), skip);
  let server, browser;
  before(async () => {
    if (skip) return;
    browser = await chromium.launch({ executablePath, args: FLAGS });
    server = await start(workflows, settings);
  });
  after(() => Promise.all([browser?.close(), server?.stop()]));
  return (name, body, options = {}) =>
    test(name, { skip }, async (t) => {
      const context = await browser.newContext({ viewport: { width: 1360, height: 900 }, ...options });
      t.after(() => context.close());
      context.setDefaultTimeout(PATIENCE_MS);
      const folder = process.env.WINDLASS_CONSOLE_FILES;
      if (folder) await serveFilesFrom(folder, context, server.origin);
      const page = await context.newPage();
      const faults = [];
      page.on("pageerror", (error) => faults.push(error.stack));
      page.on("console", (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
      page.on("request", (request) => {
        if (
          new URL(request.url()).origin !== new URL(request.isNavigationRequest() ? request.url() : page.url()).origin
        ) {
          faults.push(request.url());
        }
      });
      /** Goes to a page of the console, signing in first by a link from `windlass console`. */
      async function open(route) {
        if (page.url() === "about:blank") {
          await page.goto(await server.link());
          await page.getByRole("heading", { name: "Overview" }).waitFor();
        }
        await page.goto(`${server.origin}/console/#/${route}`);
      }
      await body({ page, server, open, t });
      assert.deepEqual(faults, []);
    });
}

/** Another web server, for the length of a test. Returns its origin. */
export async function otherSite(t, answer) {
  const site = createServer(answer).listen(0, "127.0.0.1");
  await once(site, "listening");
  t.after(() => site.close().closeAllConnections());
  return `http://127.0.0.1:${site.address().port}`;
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const sees = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();
export const hasStatus = (page, status) => page.locator("h1 .badge", { hasText: status }).waitFor();
/** A task in the diagram, by its name and state, such as "charge, completed, 3 runs". */
export const task = (page, label) => button(region(page, "Diagram"), label);

/** @param {import("playwright-core").Page} page @param {string} name */
export const dialog = (page, name) => page.getByRole("dialog", { name, exact: true });

/**
 * The text of each row of the timeline that has `text`, without its time in a queue, which varies.
 * @param {import("playwright-core").Page} page @param {string | RegExp} text
 */
export async function rowsWith(page, text) {
  const rows = await page.locator(".timeline .what", { hasText: text }).allTextContents();
  return rows.map((row) => row.replace(/ · queued [\d.]+ m?s/, ""));
}

/** Holds requests back until the returned function is called. @param {import("playwright-core").Page} page @param {string} pattern */
export async function holdBack(page, pattern) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route(pattern, (route) => released.then(() => route.continue()));
  return release;
}

/** The next such request has its effect, and its answer is lost. @param {import("playwright-core").Page} page @param {string | RegExp} pattern */
export const loseAnswer = (page, pattern) =>
  page.route(pattern, (route) => route.fetch().then(() => route.abort()), { times: 1 });

/** @param {import("playwright-core").Page} page @param {string} token */
export async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await button(page, "Sign in").click();
}

export async function openTab(page, name) {
  await page.getByRole("tab", { name }).click();
  return page.getByRole("tabpanel", { name });
}
