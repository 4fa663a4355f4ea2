// Two hosts behind a balancer. The tests run in order, and the last ones take hosts down for good.

import assert from "node:assert/strict";
import { button, consoleSuite, hasStatus, region, sees, signIn } from "./support/browser.js";
import { lacksCluster, serveCluster } from "./support/cluster.js";
import { TENANT_TOKEN, apiOf, eventually, workflow } from "./support/server.js";

const quick = workflow("quick", [{ finish: { set: {} } }]);
const failing = workflow("failing", [
  { insist: { try: [{ fail: { call: "narrow.fail" } }], catch: { retry: { delay: "PT0.01S" } } } },
]);
const test = consoleSuite([quick, failing, "slow", "hold"], { start: serveCluster, lacks: lacksCluster });

/** @param {import("playwright-core").Page} page @param {RegExp} name */
const host = (page, name) => region(page, "Hosts").getByRole("row", { name });

test("an open breaker shows at the top, whichever host answers", async ({ page, server, open }) => {
  await server.call("POST", "workflows/failing/instances?id=failing");
  await open("");
  await sees(region(page, "Trouble"), /narrow is open on web-/);
  const answering = new Set();
  while (answering.size < 2) {
    const answer = await page.waitForResponse("**/v1/hosts");
    answering.add(await answer.headerValue("answered-by"));
    await answer.finished();
    assert.match(await region(page, "Limits and breakers").textContent(), /narrowopenon web-/);
    // Two requests a refresh could keep each to its own host.
    await server.call("GET", "access");
  }
  await server.call("POST", "instances/failing/terminate");
});

test("throughput counts instances that are purged at once", async ({ page, server, open }) => {
  const acme = apiOf(() => server.origin, "acme");
  await acme.deploy("theirs", [quick]);
  await open("");
  await eventually("completions are measured", async () => {
    const { id } = await server.call("POST", "workflows/quick/instances?wait=30s");
    await server.call("DELETE", `instances/${id}`);
    return /Completed [\d.]*[1-9]/.test(await region(page, "Throughput").textContent());
  });
  await page.getByLabel("Sign out").click();
  await signIn(page, TENANT_TOKEN);
  await eventually("a tenant's starts are measured", async () => {
    await acme.call("POST", "workflows/quick/instances?wait=30s");
    return /Started [\d.]*[1-9]/.test(await region(page, "Throughput").textContent());
  });
});

test("frozen hosts are not shown as live", async ({ page, server, open, t }) => {
  const signalAll = (/** @type {string} */ name) => Object.values(server.hosts).forEach((each) => each.signal(name));
  await open("");
  await host(page, /web-1.*live/).waitFor();
  t.after(() => signalAll("SIGCONT"));
  signalAll("SIGSTOP");
  await sees(page, "This page shows how things stood at");
  await host(page, /web-1.*unknown/).waitFor();
  signalAll("SIGCONT");
  await host(page, /web-1.*live/).waitFor();
});

test("a reload while the database is down waits for it, and stays signed in", async ({ page, server, open }) => {
  await server.start("hold", "outlasting", "waiting");
  await open("instances/outlasting");
  await hasStatus(page, "waiting");
  await server.postgres.stop();
  await page.reload();
  await sees(page, "Waiting for the server").finally(server.postgres.resume);
  await hasStatus(page, "waiting");
});

/** Starts an instance through a host until that host is at work on it, and returns its id. @param {string} hostId @param {string} origin */
function startOn(hostId, origin) {
  const api = apiOf(() => origin);
  return eventually(`${hostId} owns an instance`, async () => {
    if (!(await fetch(`${origin}/healthz`)).ok) return;
    const { id } = await api.call("POST", "workflows/slow/instances");
    const ownerId = await eventually("it is saved while at work", async () => {
      const { entries } = await api.call("GET", `instances/${id}/history`);
      return entries.some(({ task }) => task === "/do/0/save") && (await api.show(id)).ownerId;
    });
    return ownerId === hostId && id;
  });
}

test("a dead host loses its load, and its takeover is counted", async ({ page, server, open }) => {
  await startOn("web-2", server.hosts["web-2"].origin);
  await server.hosts["web-2"].kill();
  await open("");
  await sees(region(page, "Trouble"), "web-2 is gone");
  await host(page, /web-2.*gone.*–$/).waitFor();
  await sees(region(page, "Hosts"), /^Takeovers[1-9]/);
});

test("a cancel shows while it waits for a host", async ({ page, server, open }) => {
  const lingering = await server.addHost("web-3", "--lease", "1h");
  const id = await startOn("web-3", lingering.origin);
  await lingering.kill();
  await open(`instances/${id}`);
  await button(page, "Cancel").click();
  await button(page, "Cancel instance").click();
  await sees(region(page, "In the inbox"), "cancel was asked for");
  await open("instances?workflow=slow");
  await sees(page.getByRole("row", { name: id }), "a command or event waits");
});
