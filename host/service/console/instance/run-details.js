// What a row of the timeline is called, and what it shows when it is opened.

import { asText } from "../api/json.js";
import { errorSummary, problemView, recordedView } from "../ui/data-view.js";
import { html } from "../ui/dom.js";
import { clock, duration } from "../ui/time.js";
import { count, instanceLink, plural, shortDigest, taskName } from "../ui/widgets.js";
import { logLines } from "./records.js";

/** @typedef {import("./runs.js").Run} Run */

/** @type {Record<string, string>} What a workflow's text calls the interpreter's activities. */
const KEYWORDS = {
  Sequence: "do",
  Assign: "set",
  IfElse: "switch",
  Delay: "wait",
  Throw: "raise",
  Retry: "try",
  TryCatch: "try",
  ForEach: "for",
  Pick: "fork",
  Parallel: "fork",
  Function: "call",
  PersistencePoint: "persistencePoint",
  Suspend: "suspend",
  CallWorkflow: "run",
  InvokeWorkflow: "run",
  Listen: "listen",
  Emit: "emit",
  Schedule: "schedule",
};

/** @type {Record<string, string>} What code calls them. */
const STEP_KINDS = {
  Assign: "compensation",
  CallWorkflow: "child",
  Code: "block",
  Delay: "sleep",
  Emit: "emit",
  InvokeWorkflow: "spawn",
  Listen: "listen",
  PersistencePoint: "save",
  Retry: "retry",
  callback: "callback",
  http: "http",
  reply: "reply",
};

/** @param {string | null} activity */
export const stepKindOf = (activity) =>
  activity && Object.hasOwn(STEP_KINDS, activity) ? STEP_KINDS[activity] : "call";

/** History numbers the sleeps that block a whole body downward from the largest number. */
const FIRST_BLOCKING_SLEEP = 2 ** 31;

/** @param {Run} run */
export const stepNumberOf = ({ step }) => (step && step < FIRST_BLOCKING_SLEEP ? `step ${step}` : "");

/** @param {string | null} activity */
const keywordOf = (activity) => (activity && Object.hasOwn(KEYWORDS, activity) ? KEYWORDS[activity] : activity);

/** @type {Record<string, (data: any) => [name: string, detail?: string]>} */
const NOTE_TITLES = {
  claimed: (data) => [data.afterCrash ? "Taken over" : "Claimed", `by ${data.ownerId}`],
  suspended: (data) => ["Suspended", data && errorSummary(data)],
  resumed: () => ["Resumed"],
  cancelRequested: () => ["Cancel requested"],
  cancelled: (data) => ["Ended", data && errorSummary(data)],
  compensationSkipped: (data) => ["Not undone", plural(data.count, "handler")],
  eventUnread: (data) => ["Unread event", asText(data.type)],
  dequeued: () => ["Queued"],
  migrated: (data) => ["Migrated", `to ${data.to.workflow}`],
  rerun: (data) => ["Rerun", `from ${data.task}`],
  restarted: () => ["Began again"],
  dropped: (data) => ["Dropped from history", `${count(data.count)} entries`],
};

/** @type {Record<string, string>} */
const UNDO_TITLES = { undone: "Undone", faulted: "Undo failed", cancelled: "Undo stopped" };

/** @param {Run} run @returns {[name: string, detail: string]} */
export function titleOf(run) {
  const { kind, path, state, activity, indexes, attempt, entries, isCode } = run;
  /** @param {Child[]} parts */
  const joined = (...parts) => parts.filter(Boolean).join(" · ");
  const pass = isCode ? stepNumberOf(run) : indexes.length > 0 && `index ${indexes.join(", ")}`;
  if (kind === "backoff") return ["Backoff", joined(pass, `before attempt ${attempt}`)];
  if (kind === "undo") return [UNDO_TITLES[state] ?? "Undoing", joined(taskName(path), pass)];
  if (kind === "task")
    return [taskName(path), joined(pass, attempt && `attempt ${attempt}`) || joined(!isCode && keywordOf(activity))];
  const [{ event, data, by }] = entries;
  const [name, detail] = NOTE_TITLES[event](data);
  return [name, joined(detail, by && `by ${by}`)];
}

/** @param {Api.Entry} entry @param {(() => unknown) | undefined} fetchWhole @returns {Child} */
function dataView({ event, data, activity, activation }, fetchWhole) {
  switch (event) {
    case "started":
      if (activation === null && data === null) return html.p({ class: "muted" }, "Its input was not recorded.");
      if (activity === "Delay" && data?.dueAt) return html.p({}, "It was set to wake at ", clock(data.dueAt), ".");
      return recordedView("Input", data, fetchWhole);
    case "restarted":
      return recordedView("Input", data, fetchWhole);
    case "completed":
      return recordedView("Output", data, fetchWhole);
    case "faulted":
    case "suspended":
      return data && problemView(data, fetchWhole);
    case "childStarted":
      return [
        html.p({}, `Started ${asText(data.workflow)} as `, instanceLink(data.id)),
        "input" in data && recordedView("The child's input", data.input, fetchWhole),
      ];
    case "eventConsumed":
    case "eventUnread":
      return [
        html.p(
          {},
          "Event ",
          html.code({}, asText(data.type)),
          ` from ${asText(data.source)}, with id ${asText(data.id)}`,
        ),
        "data" in data && recordedView("Event data", data.data, fetchWhole),
      ];
    case "replied":
      return data.problem ? problemView(data.problem) : recordedView("Reply", data.reply, fetchWhole);
    case "retrying":
      return html.p({}, `Attempt ${data.attempt} was set for `, clock(data.dueAt), ".");
    case "dequeued":
      return html.p({}, `It waited ${duration(data.queuedMs)} for its turn.`);
    case "claimed":
      return html.p({}, `Host ${data.ownerId}, epoch ${data.epoch}, became the owner.`);
    case "migrated":
      return html.p(
        {},
        `From ${data.from.workflow} in `,
        shortDigest(data.from.deployment),
        ` to ${data.to.workflow} in `,
        shortDigest(data.to.deployment),
      );
    case "rerun":
      return html.p({}, data.source ? "It continues " : "It is continued by ", instanceLink(data.source ?? data.rerun));
    case "repeated":
      return html.p({}, "The call was made again, with the same key, after an interruption.");
    case "outcomeUnknown":
      return html.p({ class: "error" }, "The call was interrupted, and may or may not have had its effect.");
    case "skipped":
      return html.p({ class: "muted" }, "Its condition did not hold.");
  }
}

/** History leaves out the input of a task that ends at once on the output of the one before. @param {Run} run */
function takesOutputBefore({ entries: [first] }) {
  if (!first || first.activation === null || "input" in first) return false;
  return (
    first.event === "skipped" || (first.event === "completed" && ["Assign", "IfElse"].includes(first.activity ?? ""))
  );
}

/** @param {Run} run @param {(entry: Api.Entry) => unknown} fillIn */
export function runDetails(run, fillIn) {
  const { path, start, activity, entries, overlaps, isPartial, isCode } = run;
  const place = isCode
    ? activity && ` · ${stepKindOf(activity)}`
    : [path && [" · ", html.code({}, path)], activity && ` · ${keywordOf(activity)}`];
  /** @param {Api.Entry} entry */
  function entryView(entry) {
    const fetchWhole = entry.isWhole ? undefined : () => fillIn(entry);
    return [
      "input" in entry && recordedView("Input", entry.input, fetchWhole),
      dataView(entry, fetchWhole),
      "context" in entry && recordedView("Context", entry.context, fetchWhole),
      entry.by && run.kind !== "note" && html.small({}, `By ${entry.by}`),
    ];
  }
  /** @param {Child[]} content */
  const remark = (...content) => html.p({ class: "muted" }, content);
  return html.div(
    { class: "run-details" },
    remark(clock(start), place),
    (isPartial || !entries.length) && remark("It began before the part of history that is shown."),
    overlaps &&
      remark("Runs of this task overlapped. Starts and ends are paired in order, and may not belong together."),
    takesOutputBefore(run) && remark("Its input is the output of the task that ran before it."),
    entries.map(entryView),
    logLines(entries),
  );
}
