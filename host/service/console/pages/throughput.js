// Instances a second, while the overview is open.

import { html, svg } from "../ui/dom.js";
import { capitalized, card } from "../ui/widgets.js";

/** @typedef {{at: number, rates?: import("./meters.js").Rates}} Sample Its rates hold since the sample before. */

export const WINDOW_MS = 120_000;
const SERIES = /** @type {const} */ ([
  ["started", "running"],
  ["completed", "completed"],
  ["faulted", "faulted"],
]);

/** @param {number} rate */
const perSecond = (rate) => `${rate.toLocaleString("en", { maximumFractionDigits: rate < 10 ? 1 : 0 })}/s`;

/** @param {Sample[]} samples @param {boolean} isOfHosts Otherwise only starts are known. */
export function throughputCard(samples, isOfHosts) {
  const series = isOfHosts ? SERIES : SERIES.slice(0, 1);
  const peak = Math.max(1, ...samples.flatMap(({ rates }) => Object.values(rates ?? {})));
  const unit = 10 ** Math.floor(Math.log10(peak));
  const top = Math.ceil(peak / unit) * unit;
  const latest = samples[samples.length - 1];
  /** @param {Sample} sample */
  const x = ({ at }) => 100 - ((latest.at - at) / WINDOW_MS) * 100;
  const lines = series.map(([name, tone]) => {
    const steps = samples.slice(1).map((sample) => `V${100 - ((sample.rates?.[name] ?? 0) / top) * 100}H${x(sample)}`);
    return svg.path({ "data-tone": tone, d: `M${x(samples[0])} 100${steps.join("")}V100` });
  });
  const legend = series.map(([name, tone]) => {
    const rate = latest.rates?.[name];
    const figure = html.b({}, rate === undefined ? "–" : perSecond(rate));
    return html.span({ class: "dotted", "data-tone": tone }, `${capitalized(name)} `, figure);
  });
  return card(
    "Throughput",
    [isOfHosts && html.span({}, "All tenants"), legend],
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
        html.span({}, "2 min ago"),
        html.span({ class: "wide-only" }, "Measured while this page is open"),
        html.span({}, "now"),
      ),
    ),
  );
}
