// Instances a second, from how the counts change while the overview is open. So it covers all hosts.

import { html, svg } from "../ui/dom.js";
import { capitalized, card } from "../ui/widgets.js";

/** @typedef {{started: number, completed: number, faulted: number}} Totals */

const WINDOW_MS = 120_000;
const SERIES = /** @type {const} */ ([
  ["started", "running"],
  ["completed", "completed"],
  ["faulted", "faulted"],
]);

/** @type {(Totals & {tenant: string, at: number})[]} */
let samples = [];

/** @param {string} tenant @param {Totals} totals */
export function sampleThroughput(tenant, totals) {
  const at = performance.now();
  samples = samples.filter((sample) => sample.tenant === tenant && at - sample.at < WINDOW_MS);
  samples.push({ ...totals, tenant, at });
}

/** A purge lowers the counts, and is no negative work. @param {keyof Totals} name */
const rates = (name) =>
  samples.slice(1).map((sample, index) => {
    const before = samples[index];
    return (Math.max(0, sample[name] - before[name]) * 1000) / (sample.at - before.at);
  });

/** @param {number} rate */
const perSecond = (rate) => `${rate.toLocaleString("en", { maximumFractionDigits: rate < 10 ? 1 : 0 })}/s`;

export function throughputCard() {
  const peak = Math.max(1, ...SERIES.flatMap(([name]) => rates(name)));
  const unit = 10 ** Math.floor(Math.log10(peak));
  const top = Math.ceil(peak / unit) * unit;
  const latest = samples[samples.length - 1].at;
  /** @param {number} index */
  const x = (index) => 100 - ((latest - samples[index].at) / WINDOW_MS) * 100;
  const lines = SERIES.map(([name, tone]) => {
    const steps = rates(name).map((rate, index) => `V${100 - (rate / top) * 100}H${x(index + 1)}`);
    return svg.path({ "data-tone": tone, d: `M${x(0)} 100${steps.join("")}V100` });
  });
  const legend = SERIES.map(([name, tone]) => {
    const rate = rates(name).at(-1);
    const figure = html.b({}, rate === undefined ? "–" : perSecond(rate));
    return html.span({ class: "dotted", "data-tone": tone }, `${capitalized(name)} `, figure);
  });
  return card(
    "Throughput",
    legend,
    html.div(
      { class: "chart" },
      html.div(
        { class: "y axis" },
        [top, top / 2, 0].map((rate) => html.span({}, perSecond(rate))),
      ),
      svg.svg(
        { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": "Instances a second" },
        svg.path({ class: "grid", d: "M0 0H100M0 50H100M0 100H100" }),
        lines,
      ),
      html.div(
        { class: "x axis" },
        ["2 min ago", "Measured while this page is open", "now"].map((text) => html.span({}, text)),
      ),
    ),
  );
}
