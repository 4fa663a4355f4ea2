// What an instance's page says happened is what happened.

import assert from "node:assert/strict";
import {
  button,
  consoleSuite,
  hasStatus,
  openTab,
  otherSite,
  region,
  rowsWith,
  sees,
  task,
} from "./support/browser.js";
import { workflow } from "./support/server.js";

const RAISE = { raise: { error: { type: "urn:refused", status: 409 } } };
const HEAR = { hear: { listen: { to: { one: { with: { type: "go" } } } } } };
/** @param {object} handler */
const booking = (handler) => ({ book: { set: {}, metadata: { compensate: [{ unbook: handler }] } } });

const workflows = [
  workflow("timed", [
    {
      pay: {
        try: [{ nap: { call: "hasty.sleep", with: { ms: 600_000 } } }],
        catch: { retry: { delay: "PT0.01S", limit: { attempt: { count: 2 } } } },
      },
    },
  ]),
  workflow("child", [{ stay: { if: ".n > 3", ...HEAR.hear } }, { refuse: { if: ".n == 3", ...RAISE } }]),
  workflow("fan", [
    {
      each: {
        for: { in: "[range(6)]" },
        metadata: { concurrency: 6 },
        do: [
          {
            spawn: {
              run: { workflow: { namespace: "test", name: "child", version: "1.0.0", input: { n: "${ $item }" } } },
            },
          },
        ],
      },
    },
  ]),
  workflow("rivals", [
    {
      each: {
        for: { in: "[0, 1]" },
        metadata: { concurrency: 2 },
        do: [
          {
            insist: {
              try: [{ refuse: RAISE }],
              catch: {
                errors: { with: { status: 409 } },
                retry: { delay: "PT0.01S", limit: { attempt: { count: 1 } } },
                do: [{ recover: { set: {} } }],
              },
            },
          },
        ],
      },
    },
  ]),
  workflow("stuck", [booking(RAISE), HEAR]),
  workflow("lingering", [booking(HEAR.hear), { rest: { wait: "P1D" } }]),
  workflow("inputs", [
    { first: { set: { n: "text" } } },
    { second: { set: "${ . }" } },
    { third: { set: "${ .n + 1 }" } },
  ]),
  workflow("picky", [{ hear: { listen: { to: { one: { with: { type: "paid", subject: "order-7" } } } } } }]),
  workflow("large", [{ pass: { call: "probe.echo", with: { text: '${ ("a" * 5000) + "THE END" }' } } }]),
  workflow("crowded", [
    {
      each: {
        for: { in: "[range(2)]" },
        metadata: { concurrency: 2 },
        do: [{ nap: { call: "narrow.sleep", with: { ms: 600 } } }],
      },
    },
  ]),
  "patient",
  "crash",
];
const test = consoleSuite(workflows);

test("a retry that times out has one row for each attempt", async ({ page, server, open }) => {
  await server.start("timed", "timed", "faulted");
  await open("instances/timed");
  await task(page, "nap, faulted, 3 runs").waitFor();
  assert.deepEqual(
    await rowsWith(page, "nap"),
    [1, 2, 3].map((attempt) => `nap attempt ${attempt} faulted`),
  );
});

test("a payment that succeeds after a dropped connection shows as that", async ({ page, server, open, t }) => {
  let requests = 0;
  const url = await otherSite(t, (request, response) => (++requests === 1 ? request.socket.destroy() : response.end()));
  const charge = { call: "http", with: { method: "post", endpoint: url } };
  const pay = { try: [{ charge }], catch: { retry: { delay: "PT0.01S" } } };
  await server.deploy("dropped", [workflow("dropped", [{ pay }])]);
  await server.start("dropped", "dropped", "completed");
  await open("instances/dropped");
  await task(page, "charge, completed, 2 runs").waitFor();
  assert.deepEqual(await rowsWith(page, "charge"), ["charge attempt 1 faulted", "charge attempt 2 completed"]);
  await page.getByRole("button", { name: "charge attempt 1" }).click();
  await sees(page, "may or may not have had its effect");
});

test("the failed pass of a parallel loop leads to the child that failed", async ({ page, server, open }) => {
  await server.start("fan", "fan", "faulted");
  const { child } = (await server.show("fan")).error;
  assert.deepEqual((await server.show(child)).input, { n: 3 });
  await open("instances/fan");
  await region(page, "Error").getByRole("link", { name: child }).waitFor();
  await page.getByRole("button", { name: "spawn index 3 faulted" }).click();
  await page.locator(".run-details").getByRole("link", { name: child }).first().waitFor();
  await sees(page.getByRole("figure", { name: "The child's input" }), '"n": 3');
  const children = await openTab(page, "Children");
  await children.getByRole("row", { name: new RegExp(`${child}.* faulted .*index 3`) }).waitFor();
  await children.getByRole("row", { name: /cancelled .*index 5/ }).waitFor();
});

test("each pass of a parallel loop counts its own attempts", async ({ page, server, open }) => {
  await server.start("rivals", "rivals", "completed");
  await open("instances/rivals");
  await task(page, "refuse, faulted, 4 runs").waitFor();
  const expected = [0, 1].flatMap((index) =>
    [1, 2].map((attempt) => `refuse index ${index} · attempt ${attempt} faulted`),
  );
  assert.deepEqual((await rowsWith(page, "refuse")).sort(), expected);
  assert.deepEqual((await rowsWith(page, "recover")).sort(), [
    "recover index 0 completed",
    "recover index 1 completed",
  ]);
});

test("a task that a resume repeats has a row for each time", async ({ page, server, open }) => {
  await server.start("crash", "again", "suspended");
  await open("instances/again");
  await button(page, "Resume").click();
  await task(page, "explode, faulted, 2 runs").waitFor();
  await button(page, "Cancel").click();
  await button(page, "Cancel instance").click();
  await hasStatus(page, "cancelled");
  assert.deepEqual(await rowsWith(page, "explode"), Array(2).fill("explode probe.panic faulted"));
});

test("tasks that a fault had ended are under way again after a resume", async ({ page, server, open, t }) => {
  let requests = 0;
  const endpoint = await otherSite(t, (_, response) => response.writeHead(++requests === 1 ? 500 : 200).end());
  const outer = { do: [{ fetch: { call: "http", with: { method: "get", endpoint } } }, HEAR] };
  await server.deploy("revived", [workflow("revived", [{ outer }])]);
  await server.start("revived", "revived", "faulted");
  await open("instances/revived");
  await task(page, "outer, faulted").waitFor();
  await button(page, "Resume").click();
  await task(page, "hear, waiting").waitFor();
  const rows = () => rowsWith(page, /^(outer|fetch|hear)/);
  const fetches = ["fetch http faulted", "fetch http completed"];
  assert.deepEqual(await rows(), ["outer do running", ...fetches, "hear listen waiting"]);
  await server.call("POST", "instances/revived/events", { id: "1", source: "/test", type: "go" });
  await task(page, "outer, completed").waitFor();
  assert.deepEqual(await rows(), ["outer do completed", ...fetches, "hear listen completed"]);
});

test("a task whose undo failed is not drawn as undone", async ({ page, server, open }) => {
  await server.start("stuck", "stuck", "waiting");
  await server.call("POST", "instances/stuck/cancel");
  await server.reaches("stuck", "suspended");
  await open("instances/stuck");
  await task(page, "book, not undone").waitFor();
  await button(page, "Terminate").click();
  await button(page, "Terminate instance").click();
  await sees(region(page, "Not undone"), "Compensation was skipped");
  await task(page, "book, not undone").waitFor();
  assert.deepEqual(await rowsWith(page, /^Undo/), ["Undo failed book"]);
});

test("a cancel that takes time shows that it is under way", async ({ page, server, open }) => {
  await server.start("lingering", "lingering", "waiting");
  await server.call("POST", "instances/lingering/cancel");
  await open("instances/lingering");
  await sees(region(page, "Stopping"), "It is being cancelled");
  await task(page, "book, undoing").waitFor();
});

test("a task shows its input, or says truly where that came from", async ({ page, server, open }) => {
  await server.start("inputs", "inputs", "faulted", { given: 1 });
  await open("instances/inputs");
  const details = page.locator(".run-details");
  for (const [label, input] of [
    ["first, completed", '"given": 1'],
    ["third, faulted", '"n": "text"'],
  ]) {
    await task(page, label).click();
    await sees(details.getByRole("figure", { name: "Input" }), input);
    assert.doesNotMatch(await details.textContent(), /output of the task|Assign/);
  }
  await task(page, "second, completed").click();
  await sees(details, "Its input is the output of the task that ran before it");
  assert.deepEqual(await rowsWith(page, "second"), ["second set completed"]);
  await sees(details, /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3} UTC$/);
});

test("an event that matches nothing shows in the inbox, with the reason", async ({ page, server, open }) => {
  await server.start("picky", "picky", "waiting");
  await open("instances/picky");
  await sees(region(page, "Now"), "subject: order-7");
  await button(page, "Send event").click();
  await page.getByLabel("Subject").fill("order-8");
  await button(page, "Send").click();
  await sees(page.locator('.toast[data-tone="suspended"]'), "The event waits in the inbox");
  await sees(region(page, "In the inbox"), /hear: .*order-8/);
  await sees(await openTab(page, "Inbox"), /hear: .*order-7/);
});

test("a cancelled backoff ends when it was cancelled", async ({ page, server, open }) => {
  await server.start("patient", "impatient", "waiting");
  await server.call("POST", "instances/impatient/cancel");
  await open("instances/impatient");
  await hasStatus(page, "cancelled");
  const backoff = page.locator('.timeline li[data-tone="cancelled"]', { hasText: "Backoff" });
  assert.match(await backoff.locator(".number").textContent(), /^<?[\d.]+ m?s$/);
});

test("large data is read whole on demand", async ({ page, server, open }) => {
  await server.start("large", "large", "completed");
  await open("instances/large");
  await task(page, "pass, completed").click();
  const output = page.getByRole("figure", { name: "Output" });
  await output.getByRole("button", { name: /Show all 5,\d+ bytes/ }).click();
  await sees(output, "THE END");
});

test("time in a queue is told from time at work", async ({ page, server, open }) => {
  await server.start("crowded", "crowded", "completed");
  const { entries } = await server.call("GET", "instances/crowded/history");
  const { activation, data } = entries.findLast(({ event }) => event === "dequeued");
  const times = entries.filter((entry) => entry.activation === activation).map(({ at }) => Date.parse(at));
  const runningMs = times.at(-1) - times[0] - data.queuedMs;
  await open("instances/crowded");
  const row = page.locator(`li[data-activation="${activation}"]`);
  await sees(row, /queued \d/);
  const [amount, unit] = (await row.locator(".number").textContent()).split(" ");
  assert.ok(Math.abs(amount * (unit === "s" ? 1000 : 1) - runningMs) < (runningMs < 10_000 ? 100 : 1000));
});

test("history that names no activations is paired in order", async ({ page, server, open }) => {
  await server.start("timed", "format-1", "faulted");
  await page.route("**/history?*", async (route) => {
    const json = await (await route.fetch()).json();
    for (const entry of json.entries) Object.assign(entry, { activation: null, parent: null, attempt: null });
    await route.fulfill({ json });
  });
  await open("instances/format-1");
  await task(page, "nap, faulted, 3 runs").waitFor();
  assert.deepEqual(
    await rowsWith(page, "nap"),
    [1, 2, 3].map((attempt) => `nap attempt ${attempt} faulted`),
  );
});
