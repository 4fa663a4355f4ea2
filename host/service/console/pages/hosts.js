// The operator's part of the overview: hosts, leases, limits and breakers.

import { html } from "../ui/dom.js";
import { duration, relative } from "../ui/time.js";
import { badge, card, count, empty, facts, table } from "../ui/widgets.js";

/** @param {Api.Host[]} hosts @param {Api.Load} load */
export function hostsCard(hosts, { hostId, counters, running, freeSandboxSlots }) {
  /** @param {Api.Host} host */
  const name = ({ id, epoch }) => [id, html.small({}, `epoch ${epoch}`, id === hostId && " · this host")];
  /** @param {Api.Host} host */
  const lease = ({ live, leaseUntil }) => [
    live ? badge("completed", "live") : badge("cancelled", "gone"),
    html.span({ class: "muted" }, live ? " ends " : " ended ", relative(leaseUntil)),
  ];
  return card(
    "Hosts",
    null,
    table(
      hosts.toSorted((a, b) => Number(b.live) - Number(a.live)),
      [
        ["Host", name],
        ["Lease", lease, "unbroken"],
        ["Started", (host) => relative(host.startedAt), "wide-only unbroken"],
        ["Loaded", (host) => count(host.loaded), "number"],
      ],
    ),
    html.footer(
      {},
      html.h3({}, "This host, since it started"),
      facts([
        ["Calls", count(counters.calls)],
        ["Failed calls", count(counters.failedCalls)],
        ["Mean call", counters.calls > 0 && duration(counters.callMicroseconds / counters.calls / 1000)],
        ["Retries", count(counters.retries)],
        ["Saves", count(counters.saves)],
        ["Takeovers", count(counters.takeovers)],
        ["At work now", count(running)],
        ["Free sandboxes", count(freeSandboxSlots)],
      ]),
    ),
  );
}

/** @param {Api.Load} load */
export function limitsCard({ gates }) {
  /** @param {Api.Gate} gate */
  const breaker = (gate) =>
    gate.breakerOpen ? badge("faulted", "open") : gate.breaker ? badge("completed", "closed") : "–";
  return card(
    "Limits and breakers",
    "On this host",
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
