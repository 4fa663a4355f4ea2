// Runs on a time axis. Each opens to show its data.

import { asText } from "../api/json.js";
import { errorSummary, problemView, recordedView } from "../ui/data-view.js";
import { html } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { links } from "../ui/routes.js";
import { clock, duration, now } from "../ui/time.js";
import { plural, taskName } from "../ui/widgets.js";
import { logLines } from "./records.js";
import { timeAxis } from "./time-axis.js";

/** @typedef {import("./runs.js").Run} Run */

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

/** @param {Run} run @returns {[name: string, detail: string]} */
function titleOf({ kind, path, attempt, entries }) {
  const [{ event, data, activity }] = entries;
  if (kind === "backoff") return ["Backoff", `before attempt ${attempt}`];
  if (event === "claimed") return [data.afterCrash ? "Taken over" : "Claimed", `by ${data.ownerId}`];
  if (event === "compensating") return ["Undoing", taskName(path)];
  if (event === "compensated") return ["Undone", taskName(path)];
  if (event === "compensationSkipped") return ["Not undone", plural(data.count, "handler")];
  if (event === "eventUnread") return ["Unread event", asText(data.type)];
  if (kind === "note")
    return [
      { suspended: "Suspended", resumed: "Resumed" }[event] ?? "Cancel requested",
      data ? errorSummary(data) : "",
    ];
  return [taskName(path), attempt ? `attempt ${attempt}` : (activity ?? "")];
}

/** @param {Api.Entry} entry @returns {Child} */
function entryView({ event, data, activity }) {
  switch (event) {
    case "started":
      if (data === null) return html.p({ class: "muted" }, "Its input is the output of the task before.");
      return recordedView(activity === "Delay" ? "Timer" : "Input", data);
    case "completed":
      return recordedView("Output", data);
    case "faulted":
    case "suspended":
      return data && problemView(data);
    case "childStarted":
      return html.p(
        {},
        `Started ${asText(data.workflow)} as `,
        html.a({ class: "id", href: links.instance(data.id) }, data.id),
      );
    case "eventConsumed":
    case "eventUnread":
      return recordedView("Event", data);
    case "retrying":
      return html.p({}, `Attempt ${data.attempt} is due at `, clock(data.dueAt), ".");
    case "claimed":
      return html.p({}, `Host ${data.ownerId}, epoch ${data.epoch}, became the owner.`);
    case "repeated":
      return html.p({}, "The call was made again, with the same key, after an interruption.");
    case "outcomeUnknown":
      return html.p({ class: "error" }, "The call was interrupted, and may or may not have had its effect.");
    case "skipped":
      return html.p({ class: "muted" }, "Its condition did not hold.");
  }
}

/** @param {Run} run */
const details = ({ path, start, entries, overlaps }) =>
  html.div(
    { class: "run-details" },
    html.p(
      { class: "muted" },
      clock(start),
      path && [" · ", html.code({}, path)],
      entries[0].activity && ` · ${entries[0].activity}`,
    ),
    overlaps &&
      html.p(
        { class: "muted" },
        "Runs of this task overlapped. Starts and ends are paired in order, and may not belong together.",
      ),
    entries.map(entryView),
    logLines(entries),
  );

/**
 * @param {Run[]} runs
 * @param {Map<string, import("../diagram/diagram.js").Mark>} marks Tell a run that waits from one that works.
 * @param {Api.Entry[]} entries For their saves.
 * @param {Set<number>} opened The indexes of the runs that show their details.
 * @param {(run: Run) => void} toggle
 */
export function timeline(runs, marks, entries, opened, toggle) {
  const present = now();
  const first = runs[0].start;
  const last = runs.reduce((latest, run) => Math.max(latest, run.end ?? present), first + 1);
  const saves = entries
    .flatMap(({ event, at }) => (event === "saved" ? Date.parse(at) : []))
    .filter((at) => at >= first && at <= last);
  const { percent, cuts } = timeAxis([...saves, ...runs.flatMap(({ start, end }) => [start, end ?? present])]);
  const ticks = [...new Set(saves.map((at) => Math.round(percent(at) * 2) / 2))];
  const rows = runs.map((run) => {
    const [name, detail] = titleOf(run);
    const end = run.end ?? present;
    const state = run.end === undefined ? (marks.get(run.path)?.state ?? run.state) : run.state;
    const depth = Math.min(4, (run.path.match(/\/\d+\//g)?.length ?? 1) - (run.kind === "backoff" ? 0 : 1));
    const bar = html.i({
      class: run.kind,
      style: `left: ${percent(run.start)}%; width: ${percent(end) - percent(run.start)}%`,
    });
    return html.li(
      { "data-key": run.index, "data-tone": state },
      html.button(
        { class: "run", "aria-expanded": opened.has(run.index), onclick: () => toggle(run) },
        html.span(
          { class: "what", style: `padding-left: ${depth * 14}px`, title: `${name} ${detail}` },
          icon(GLYPHS[state]),
          html.b({}, name),
          " ",
          html.span({ class: "muted" }, detail),
          run.kind === "task" && html.span({ class: "unseen" }, ` ${state}`),
        ),
        html.span({ class: "track" }, bar),
        html.span({ class: "number muted" }, run.kind !== "note" && duration(end - run.start)),
      ),
      opened.has(run.index) && details(run),
    );
  });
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
  return html.div({ class: "timeline" }, scale, html.ol({}, rows));
}
