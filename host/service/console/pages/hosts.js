// The operator's part of the overview: the whole cluster, as its hosts last reported to the store.

import { html } from "../ui/dom.js";
import { duration, now, relative } from "../ui/time.js";
import { badge, card, count, empty, facts, notice, table } from "../ui/widgets.js";

/** For this long, a host that went down counts as trouble. */
const RECENT_MS = 15 * 60_000;

/** @param {Api.Host[]} hosts */
const loadsOf = (hosts) => hosts.flatMap(({ load }) => load ?? []);

/** @template T @param {T[]} items @param {(item: T) => number} measure */
const total = (items, measure) => items.reduce((sum, item) => sum + measure(item), 0);

/** Each limit once, with what all hosts have at it. @param {Api.Host[]} hosts */
function gatesOf(hosts) {
  const all = loadsOf(hosts).flatMap(({ hostId, gates }) => gates.map((gate) => ({ ...gate, hostId })));
  const merged = [...Map.groupBy(all, ({ name }) => name).values()].map((same) => ({
    ...same[0],
    running: total(same, ({ running }) => running),
    queued: total(same, ({ queued }) => queued),
    openOn: same.flatMap(({ breakerOpen, hostId }) => (breakerOpen ? hostId : [])),
  }));
  return merged.sort((a, b) => a.name.localeCompare(b.name));
}

/** @param {Api.Host[]} hosts */
export function troubleNotice(hosts) {
  const lost = hosts.filter(({ live, leaseUntil }) => !live && now() - Date.parse(leaseUntil) < RECENT_MS);
  const open = gatesOf(hosts).filter(({ openOn }) => openOn.length);
  /** @type {Child[]} */
  const lines = [
    ...(hosts.some(({ live }) => live) ? [] : ["No host is live, so no instance goes on."]),
    ...loadsOf(hosts).flatMap(({ hostId, troubles }) =>
      troubles.map(({ message, since }) => [html.b({}, hostId), `: ${message} (began `, relative(since), ")"]),
    ),
    ...lost.map(({ id, leaseUntil }) => [html.b({}, id), " is gone: its lease ended ", relative(leaseUntil), "."]),
    ...open.map(({ name, openOn }) => ["The breaker of ", html.b({}, name), ` is open on ${openOn.join(", ")}.`]),
  ];
  return (
    lines.length > 0 &&
    notice(
      "faulted",
      "Trouble",
      lines.map((line) => html.p({}, line)),
    )
  );
}

/** @param {Api.Load[]} loads */
function workDone(loads) {
  /** @param {keyof Api.Load["counters"]} name */
  const sum = (name) => total(loads, ({ counters }) => counters[name]);
  return facts([
    ["Calls", count(sum("calls"))],
    ["Failed calls", count(sum("failedCalls"))],
    ["Mean call", sum("calls") > 0 && duration(sum("callMicroseconds") / sum("calls") / 1000)],
    ["Retries", count(sum("retries"))],
    ["Saves", count(sum("saves"))],
    ["Takeovers", count(sum("takeovers"))],
    ["At work now", count(total(loads, ({ running }) => running))],
    ["Free sandboxes", count(total(loads, ({ freeSandboxSlots }) => freeSandboxSlots))],
  ]);
}

/** @param {Api.Load[]} loads */
function workersTable(loads) {
  const workers = loads.flatMap(({ hostId, workers }) => workers.map((worker) => ({ ...worker, hostId })));
  return (
    workers.length > 0 &&
    table(workers, [
      ["Worker", ({ name, hostId, tenant }) => [name, html.small({}, `on ${hostId}, for ${tenant}`)]],
      ["Activities", ({ activities }) => activities.join(", ")],
      ["Connected", ({ since }) => relative(since), "wide-only unbroken"],
      ["Calls", ({ calls, capacity }) => `${count(calls)} of ${count(capacity)}`, "number"],
    ])
  );
}

/** @param {Api.Host[]} hosts @param {boolean} isStale Whether the server has stopped answering since. */
export function hostsCard(hosts, isStale) {
  /** @param {Api.Host} host */
  function lease({ live, leaseUntil }) {
    if (live && isStale) return badge("suspended", "unknown");
    const end = html.span({ class: "muted" }, live ? " ends " : " ended ", relative(leaseUntil));
    return [live ? badge("completed", "live") : badge("cancelled", "gone"), end];
  }
  return card(
    "Hosts",
    null,
    table(
      hosts.toSorted((a, b) => Number(b.live) - Number(a.live) || a.id.localeCompare(b.id)),
      [
        ["Host", ({ id, epoch }) => [id, html.small({}, `epoch ${epoch}`)]],
        ["Lease", lease, "unbroken"],
        ["Started", (host) => relative(host.startedAt), "wide-only unbroken"],
        ["Loaded", ({ live, loaded }) => (live && !isStale ? count(loaded) : "–"), "number"],
      ],
    ),
    workersTable(loadsOf(hosts)),
    html.footer({}, html.h3({}, "All live hosts, since each started"), workDone(loadsOf(hosts))),
  );
}

/** @param {Api.Host[]} hosts */
export function limitsCard(hosts) {
  const gates = gatesOf(hosts);
  /** @param {(typeof gates)[number]} gate */
  function breaker({ openOn, breaker }) {
    if (openOn.length) return [badge("faulted", "open"), html.small({}, `on ${openOn.join(", ")}`)];
    return breaker ? badge("completed", "closed") : "–";
  }
  return card(
    "Limits and breakers",
    "On all live hosts",
    gates.length
      ? table(gates, [
          ["Limit on", (gate) => [gate.name, gate.rate && html.small({}, `rate ${gate.rate}`)]],
          ["Breaker", breaker],
          ["Running", (gate) => [count(gate.running), gate.concurrency && ` of ${count(gate.concurrency)}`], "number"],
          ["Queued", (gate) => count(gate.queued), "number"],
        ])
      : empty("No limits in use", "A concurrency limit, rate or breaker shows here after its first call."),
  );
}
