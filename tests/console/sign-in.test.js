import assert from "node:assert/strict";
import { request as forward } from "node:http";
import { button, consoleSuite, hasStatus, otherSite, region, sees, signIn } from "./support/browser.js";
import { OPERATOR_TOKEN, TENANT_TOKEN } from "./support/server.js";

const test = consoleSuite(["hold"]);

test("the link signs in, and its code leaves the address", async ({ page, server }) => {
  await page.goto(await server.link());
  await region(page, "Hosts").waitFor();
  assert.equal(page.url(), `${server.origin}/console/#/?tenant=default`);
  await page.reload();
  await region(page, "Hosts").waitFor();
  await page.getByLabel("Sign out").click();
  await page.getByLabel("Token").waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length + localStorage.length), 0);
});

test("a link signs in only once, and signing out ends its session on the server", async ({ page, server }) => {
  const link = await server.link();
  await page.goto(link);
  await region(page, "Hosts").waitFor();
  const other = await page.context().newPage();
  await other.goto(link);
  await sees(other.getByRole("alert"), "has been used");
  await signIn(other, await server.link());
  await region(other, "Hosts").waitFor();

  await page.goto("about:blank");
  await page.goto(link);
  await region(page, "Hosts").waitFor();
  const [token] = await page.evaluate(() => Object.values(sessionStorage));
  const ask = () => fetch(`${server.origin}/v1/access`, { headers: { authorization: `Bearer ${token}` } });
  assert.equal((await ask()).status, 200);
  await page.getByLabel("Sign out").click();
  await page.getByLabel("Token").waitFor();
  assert.equal((await ask()).status, 401);
});

test("a link opened in a new tab needs no token, and signing out holds in both", async ({ page, server, open }) => {
  await server.start("hold", "tabbed", "waiting");
  await open("instances/tabbed");
  await hasStatus(page, "waiting");
  const other = await page.context().newPage();
  await other.goto(page.url());
  await hasStatus(other, "waiting");
  await other.getByLabel("Sign out").click();
  await page.getByLabel("Token").waitFor();
});

test("the form refuses a wrong token, and then leads to the page that was asked for", async ({ page, server }) => {
  await server.start("hold", "linked", "waiting");
  await page.goto(`${server.origin}/console/#/instances/linked`);
  await signIn(page, "wröng ✓");
  await sees(page.getByRole("alert"), "wrong or has expired");
  await signIn(page, ` ${OPERATOR_TOKEN} `);
  await hasStatus(page, "waiting");
});

test("a tenant sees only its own, and the operator can switch to it", async ({ page, server }) => {
  await server.start("hold", "not-acmes", "waiting");
  await page.goto(`${server.origin}/console/`);
  await signIn(page, TENANT_TOKEN);
  await sees(page, "0 instances in tenant acme");
  assert.equal(await region(page, "Hosts").or(page.getByRole("combobox")).or(page.getByRole("alert")).count(), 0);
  await page.getByLabel("Sign out").click();
  await signIn(page, OPERATOR_TOKEN);
  await sees(page, /[1-9]\d* instances? in tenant default/);
  await page.getByLabel("Tenant").selectOption("acme");
  await sees(page, "0 instances in tenant acme");
});

test("under an application's prefix and sign-in, it asks for no token", async ({ page, server, t }) => {
  const app = await otherSite(t, (request, response) => {
    if (!request.url.startsWith("/admin/flows/")) return response.writeHead(404).end();
    const options = { method: request.method, headers: { authorization: `Bearer ${OPERATOR_TOKEN}` } };
    const onward = forward(server.origin + request.url.slice("/admin/flows".length), options, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    request.pipe(onward.on("error", () => response.destroy()));
  });
  await server.start("hold", "nested", "waiting");
  await page.goto(`${app}/admin/flows/console/#/instances/nested`);
  await button(page, "Suspend").click();
  await hasStatus(page, "suspended");
});

test("another site cannot act with the user's sign-in", async ({ page, server, open, t }) => {
  await server.start("hold", "guarded", "waiting");
  await open("instances/guarded");
  await hasStatus(page, "waiting");
  assert.deepEqual(await page.context().cookies(), []);

  const target = `${server.origin}/v1/instances/guarded/cancel`;
  const site = await otherSite(t, (_, response) => {
    response.writeHead(200, { "content-type": "text/html" });
    response.end(`<form method="post" action="${target}"><button>Go</button></form>`);
  });
  const other = await page.context().newPage();
  await other.goto(site);
  const framing = other.waitForEvent("console", (line) => line.text().includes("frame-ancestors"));
  await other.evaluate((src) => {
    document.body.append(Object.assign(document.createElement("iframe"), { src }));
  }, page.url());
  await framing;
  await other.evaluate((url) => fetch(url, { method: "POST", mode: "no-cors", credentials: "include" }), target);
  const [posted] = await Promise.all([
    other.waitForResponse((answer) => answer.request().isNavigationRequest() && answer.url() === target),
    button(other, "Go").click(),
  ]);
  assert.equal(posted.status(), 401);
  const { status, hasMail } = await server.show("guarded");
  assert.deepEqual({ status, hasMail }, { status: "waiting", hasMail: false });
});
