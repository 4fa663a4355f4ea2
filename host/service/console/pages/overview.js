// What all the tenant's instances are doing.

import { startButton } from "../forms/start.js";
import { html, render } from "../ui/dom.js";
import { poll } from "../ui/poll.js";
import { links } from "../ui/routes.js";
import {
  STATUSES,
  badge,
  capitalized,
  card,
  count,
  empty,
  pageHeader,
  plural,
  table,
  taskName,
} from "../ui/widgets.js";
import { hostsCard, limitsCard, troubleNotice } from "./hosts.js";
import { HostMeter, StartMeter } from "./meters.js";
import { WINDOW_MS, throughputCard } from "./throughput.js";

const MOST_ROWS = 50;

/** @param {Api.Count[]} groups @param {string} [status] */
const sum = (groups, status) =>
  groups.reduce((total, group) => total + (!status || group.status === status ? group.count : 0), 0);

/** @param {Api.Count[]} groups */
const tiles = (groups) =>
  html.nav(
    { class: "tiles", "aria-label": "Instances by status" },
    STATUSES.map((status) =>
      html.a(
        { class: "card", href: links.instances({ status }), "data-tone": status },
        html.span({ class: "dotted" }, capitalized(status)),
        html.strong({ class: sum(groups, status) ? null : "muted" }, count(sum(groups, status))),
      ),
    ),
  );

/** @param {number} rows */
const cutNote = (rows) => rows > MOST_ROWS && `The largest ${MOST_ROWS} of ${count(rows)}`;

/** @param {Api.Count[]} groups */
function failuresCard(groups) {
  const failures = groups
    .filter(({ status, errorType }) => status === "faulted" || (status === "suspended" && errorType))
    .sort((a, b) => b.count - a.count);
  /** @param {Api.Count} group */
  const link = ({ workflow, status, task, errorType }) =>
    html.a(
      { href: links.instances({ workflow, status, task, errorType, exact: true }), title: task },
      taskName(task ?? ""),
    );
  return card(
    "Failures",
    cutNote(failures.length) || "By task and error",
    failures.length
      ? table(failures.slice(0, MOST_ROWS), [
          ["Task", (group) => [link(group), html.small({}, group.workflow)]],
          ["Error", (group) => html.code({}, group.errorType)],
          ["Status", (group) => badge(group.status), "wide-only"],
          ["Instances", (group) => count(group.count), "number"],
        ])
      : empty("No failures", "Instances that fault, or that an error suspends, are grouped here."),
  );
}

/** @param {Api.Count[]} groups */
function workflowsCard(groups) {
  const workflows = [...Map.groupBy(groups, (group) => group.workflow)].sort(([, a], [, b]) => sum(b) - sum(a));
  /** @param {Api.Count[]} own */
  function mix(own) {
    const present = STATUSES.filter((status) => sum(own, status));
    const label = present.map((status) => `${count(sum(own, status))} ${status}`).join(", ");
    return html.div(
      { class: "mix", role: "img", "aria-label": label, title: label },
      present.map((status) => html.i({ "data-tone": status, style: `flex-grow: ${sum(own, status)}` })),
    );
  }
  return card(
    "Workflows",
    cutNote(workflows.length),
    workflows.length
      ? table(workflows.slice(0, MOST_ROWS), [
          ["Workflow", ([workflow]) => html.a({ href: links.instances({ workflow }) }, workflow)],
          ["By status", ([, own]) => mix(own), "half"],
          ["Instances", ([, own]) => count(sum(own)), "number"],
        ])
      : empty("No instances yet", "Start one, and it shows here."),
  );
}

/** @param {Page} page */
export function overviewPage(page) {
  const { root, access, api } = page;
  const content = root.appendChild(html.div({ class: "stack" }));
  const hostMeter = new HostMeter();
  const startMeter = new StartMeter();
  /** @type {import("./throughput.js").Sample[]} */
  let samples = [];
  /** @type {{counts: Api.Count[], hosts?: Api.Host[]} | undefined} */
  let shown;

  /** @param {{isStale: boolean}} standing */
  function draw({ isStale }) {
    if (!shown) return;
    const { counts, hosts } = shown;
    render(
      content,
      pageHeader("Overview", `${plural(sum(counts), "instance")} in tenant ${access.tenant}`, startButton(page)),
      hosts && troubleNotice(hosts),
      tiles(counts),
      throughputCard(samples, Boolean(hosts)),
      html.div({ class: "columns" }, failuresCard(counts), workflowsCard(counts)),
      hosts && html.div({ class: "columns" }, hostsCard(hosts, isStale), limitsCard(hosts)),
    );
  }

  async function refresh() {
    const [{ counts }, cluster] = await Promise.all([api.get("counts"), access.operator && api.get("hosts")]);
    const rates = cluster ? hostMeter.measure(cluster.hosts) : await startMeter.measure(page);
    const at = performance.now();
    samples = [...samples.filter((sample) => at - sample.at < WINDOW_MS), { at, rates }];
    shown = { counts, hosts: cluster ? cluster.hosts : undefined };
    draw({ isStale: false });
    return 2000;
  }
  poll(page, refresh, () => draw({ isStale: true }));
}
