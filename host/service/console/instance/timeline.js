// Runs on a time axis. Each opens to show its data.

import { html } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { duration, now } from "../ui/time.js";
import { plural } from "../ui/widgets.js";
import { runDetails, titleOf } from "./run-details.js";
import { lineage } from "./runs.js";
import { timeAxis } from "./time-axis.js";

/** @typedef {import("./runs.js").Run} Run */
/**
 * @typedef {object} Controls
 * @property {Set<string>} opened The keys of the runs that show their details.
 * @property {(run: Run) => void} toggle
 * @property {(entry: Api.Entry) => unknown} fillIn
 */

const DEEPEST = 4;
/** Every throttled call queues for a moment. */
const NOTABLE_QUEUE_MS = 10;
/** @type {Record<string, string>} */
const GLYPHS = {
  completed: "check",
  faulted: "cross",
  cancelled: "minus",
  skipped: "skip",
  undone: "undo",
  suspended: "suspend",
  running: "play",
  waiting: "wait",
  pending: "save",
};

/** How long a task waited for its turn. @param {Run} run */
const queuedMs = ({ kind, entries }) =>
  kind === "task" ? entries.reduce((sum, { event, data }) => sum + (event === "dequeued" ? data.queuedMs : 0), 0) : 0;

/** @param {Run} run @param {number} end @param {(time: number) => number} percent @param {Controls} controls */
function row(run, end, percent, { opened, toggle, fillIn }) {
  const { key, kind, state, start } = run;
  const [name, detail] = titleOf(run);
  const depth = Math.min(DEEPEST, [...lineage(run.parent)].length);
  const queued = Math.min(queuedMs(run), end - start);
  const isMoment = kind === "note" && end === start;
  const bar = html.i(
    {
      class: isMoment ? "note" : kind === "note" ? "queue" : kind,
      style: `left: ${percent(start)}%; width: ${percent(end) - percent(start)}%`,
    },
    queued > 0 && html.i({ class: "queue", style: `width: ${(queued / (end - start)) * 100}%` }),
  );
  return html.li(
    {
      "data-key": key,
      "data-tone": state,
      "data-activation": kind === "task" || kind === "undo" ? run.activation : null,
    },
    html.button(
      { class: "run", "aria-expanded": opened.has(key), onclick: () => toggle(run) },
      html.span(
        { class: "what", style: `padding-left: ${depth * 14}px`, title: `${name} ${detail}` },
        icon(GLYPHS[state]),
        html.b({}, name),
        " ",
        html.span({ class: "muted" }, detail, queued >= NOTABLE_QUEUE_MS && ` · queued ${duration(queued)}`),
        kind === "task" && html.span({ class: "unseen" }, ` ${state}`),
      ),
      html.span({ class: "track" }, bar),
      html.span({ class: "number muted" }, !isMoment && !run.isPartial && duration(end - start - queued)),
    ),
    opened.has(key) && runDetails(run, fillIn),
  );
}

/** @param {Run[]} runs @param {Api.Entry[]} entries For their saves. @param {Controls} controls */
export function timeline(runs, entries, controls) {
  const present = now();
  /** @param {Run} run */
  const endOf = ({ start, end }) => Math.max(start, end ?? present);
  const first = runs.reduce((earliest, { start }) => Math.min(earliest, start), Infinity);
  const last = runs.reduce((latest, run) => Math.max(latest, endOf(run)), first + 1);
  const saves = entries
    .flatMap(({ event, at }) => (event === "saved" ? Date.parse(at) : []))
    .filter((at) => at >= first && at <= last);
  const { percent, cuts } = timeAxis([...saves, ...runs.flatMap((run) => [run.start, endOf(run)])]);
  const ticks = [...new Set(saves.map((at) => Math.round(percent(at) * 2) / 2))];
  const scale = html.div(
    { class: "run scale" },
    html.span({ class: "what" }, plural(saves.length, "save")),
    html.span(
      { class: "track" },
      ticks.map((left) => html.i({ class: "save", style: `left: ${left}%` })),
      cuts.map((left) => html.span({ class: "cut", style: `left: ${left}%`, title: "A long wait, drawn short" }, "⋯")),
    ),
    html.span({ class: "number" }, duration(last - first)),
  );
  const rows = runs.map((run) => row(run, endOf(run), percent, controls));
  return html.div({ class: "timeline" }, scale, html.ol({}, rows));
}
