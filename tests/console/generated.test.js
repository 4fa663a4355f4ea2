// For generated workflows, the timeline has exactly the interpreter's activations.

import assert from "node:assert/strict";
import { button, consoleSuite, hasStatus } from "./support/browser.js";
import { eventually, workflow } from "./support/server.js";

const FIRST_SEED = Number(process.env.WINDLASS_SEED ?? 1);
const CASES = Number(process.env.WINDLASS_CASES ?? 24);
const ENDINGS = ["completed", "faulted", "cancelled", "skipped"];

/** @param {number} seed */
function generate(seed) {
  let state = Math.imul(seed, 0x9e3779b1) >>> 0;
  let names = 0;
  /** @param {number} bound */
  function below(bound) {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  }
  const nap = () => ({ call: "probe.sleep", with: { ms: below(20) } });
  const leaves = [
    () => ({ set: { n: below(9) } }),
    () => ({ if: "false", set: {} }),
    () => ({ wait: { milliseconds: 1 + below(20) } }),
    nap,
    () => ({ ...nap(), metadata: { compensate: [{ [`t${names++}`]: nap() }] } }),
    () => ({ call: "probe.sleep", with: { ms: 600_000 }, timeout: { after: { milliseconds: 20 } } }),
    () => ({ call: "probe.fail" }),
    () => ({ listen: { to: { one: { with: { type: "never" } } } } }),
  ];
  /** @type {((depth: number) => object)[]} */
  const nests = [
    (depth) => ({ do: list(depth) }),
    (depth) => ({ for: { in: "[1, 2, 3]" }, metadata: { concurrency: 1 + below(3) }, do: list(depth) }),
    (depth) => ({ fork: { compete: below(2) === 0, branches: [...list(depth), ...list(0)] } }),
    (depth) => ({
      try: list(depth),
      catch: { retry: { delay: "PT0.005S", limit: { attempt: { count: 1 } } }, do: list(0) },
    }),
  ];
  /** @param {number} depth @returns {object[]} */
  function list(depth) {
    const task = () =>
      depth > 0 && below(4) > 0 ? nests[below(nests.length)](depth - 1) : leaves[below(leaves.length)]();
    return Array.from({ length: 1 + below(2) }, () => ({ [`t${names++}`]: task() }));
  }
  return workflow(`seed${seed}`, list(3));
}

const seeds = Array.from({ length: CASES }, (_, index) => FIRST_SEED + index);
// Whether a generated one compensates depends on races. This one does once it is cancelled.
const certain = workflow("certain", [
  { pass: { if: "false", set: {} } },
  {
    insist: {
      try: [{ fail: { call: "probe.fail" } }],
      catch: { retry: { delay: "PT0.005S", limit: { attempt: { count: 1 } } }, do: [{ recover: { set: {} } }] },
    },
  },
  { book: { set: {}, metadata: { compensate: [{ unbook: { call: "probe.sleep", with: { ms: 1 } } }] } } },
  { hear: { listen: { to: { one: { with: { type: "never" } } } } } },
]);
const cases = [
  { document: certain, stop: "cancel" },
  ...seeds.map((seed) => ({ document: generate(seed), stop: seed % 3 ? "cancel" : "terminate" })),
];
const test = consoleSuite(cases.map(({ document }) => document));

/** Each activation of a task as `ACTIVATION NAME PASSES ATTEMPT STATE`. @param {Api.Entry[]} entries @param {Api.Instance} instance */
function activationsOf(entries, { waitingFor, status }) {
  /** @type {Map<number, Api.Entry[]>} */
  const groups = new Map();
  for (const entry of entries.filter(({ task }) => task)) {
    groups.set(entry.activation, [...(groups.get(entry.activation) ?? []), entry]);
  }
  for (const { activation } of waitingFor) assert.ok(groups.has(activation));
  /** A handler stands where the task that it undoes does. @param {number} activation @returns {Api.Entry[]} */
  function lineage(activation) {
    const first = groups.get(activation)?.[0];
    if (first?.event === "compensating") return lineage(first.data.undoes);
    return first ? [...lineage(first.parent), first] : [];
  }
  const tasks = [...groups].filter(([, [first]]) => first.event !== "compensating");
  return tasks.map(([activation, own]) => {
    const passes = lineage(activation).flatMap(({ index }) => index ?? []);
    const attempt = lineage(activation).findLast((entry) => entry.attempt)?.attempt ?? "";
    const state =
      own.find(({ event }) => ENDINGS.includes(event))?.event ?? (status === "waiting" ? "open" : "cancelled");
    return `${activation} ${own[0].task.split("/").at(-1)} ${passes} ${attempt} ${state}`;
  });
}

/** The same, as the page has it. @param {import("playwright-core").Page} page */
async function rowsOf(page) {
  while (await button(page, "Show earlier").count()) await button(page, "Show earlier").click();
  const rows = await page
    .locator("li[data-activation]:has(.unseen)")
    .evaluateAll((all) => all.map((row) => [row.dataset.activation, row.querySelector(".what").textContent]));
  return rows.map(([activation, text]) => {
    const passes = /index ([\d, ]*\d)/.exec(text)?.[1].replaceAll(" ", "") ?? "";
    const attempt = /attempt (\d+)/.exec(text)?.[1] ?? "";
    const state = text
      .split(" ")
      .at(-1)
      .replace(/running|waiting/, "open");
    return `${activation} ${text.split(" ")[0]} ${passes} ${attempt} ${state}`;
  });
}

test("the runs shown equal the activations, under way and at the end", async ({ page, server, open }) => {
  const seenInCertain = new Set();
  const seenInGenerated = new Set();
  /** @param {string} id */
  async function compare(id) {
    const instance = await eventually(`${id} is at rest`, async () => {
      const view = await server.show(id);
      const onlyListens = view.status === "waiting" && view.waitingFor.every(({ waitsFor }) => waitsFor === "event");
      return !view.hasMail && (onlyListens || ENDINGS.includes(view.status)) && view;
    });
    const { entries } = await server.call("GET", `instances/${id}/history`);
    assert.equal(entries.length, instance.historyLength);
    const seen = id === "certain." ? seenInCertain : seenInGenerated;
    for (const { event } of entries) seen.add(event);
    const expected = activationsOf(entries, instance);
    await open(`instances/${id}?tenant=default&tab=timeline`);
    await page.getByRole("heading", { name: id }).waitFor();
    await hasStatus(page, instance.status);
    await page.getByText("From the last").waitFor({ state: "hidden" });
    assert.deepEqual(await rowsOf(page), expected, id);
    return instance.status;
  }
  const names = cases.map(({ document }) => document.document.name);
  await Promise.all(names.map((name) => server.call("POST", `workflows/${name}/instances?id=${name}.`)));
  for (const [index, { stop }] of cases.entries()) {
    const id = `${names[index]}.`;
    if ((await compare(id)) !== "waiting") continue;
    await server.call("POST", `instances/${id}/${stop}`);
    await server.reaches(id, "cancelled");
    await compare(id);
  }
  for (const event of ["retrying", "cancelRequested", ...ENDINGS]) assert.ok(seenInGenerated.has(event), event);
  assert.ok(seenInCertain.has("compensated"));
});
