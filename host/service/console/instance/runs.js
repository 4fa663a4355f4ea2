// Folds history entries into the rows of the timeline, and those into the marks of the diagram.

import { hasEnded } from "../ui/widgets.js";

/**
 * One run of a task, one wait between attempts, or one thing that happened to the instance.
 * @typedef {object} Run
 * @property {number} index That of its first entry.
 * @property {"task" | "backoff" | "note"} kind
 * @property {string} path Empty for the instance as a whole.
 * @property {string} state
 * @property {number} start
 * @property {number} [end] Absent while it is under way.
 * @property {number} [attempt]
 * @property {boolean} [overlaps] Other runs of the task were under way, and history does not say which ended when.
 * @property {Api.Entry[]} entries
 */

const ENDINGS = ["completed", "faulted", "cancelled", "skipped"];
/** @type {Record<string, string>} */
const NOTES = {
  claimed: "pending",
  suspended: "suspended",
  resumed: "running",
  cancelRequested: "cancelled",
  compensating: "undone",
  compensated: "undone",
  compensationSkipped: "skipped",
  eventUnread: "skipped",
};

/** The paths of the tasks and lists around a task, innermost first. @param {string} path */
function* enclosing(path) {
  for (let end = path.lastIndexOf("/"); end > 0; end = path.lastIndexOf("/", end - 1)) yield path.slice(0, end);
}

/**
 * The run that an entry goes on with. Stored format 1 has no activations, so its entries pair in order.
 * @param {Api.Entry} entry @param {Run[]} rivals Those of its task that are under way.
 */
function runOf({ activation }, rivals) {
  if (activation === null) return rivals.at(0);
  /** @param {number | null} wanted */
  const find = (wanted) => rivals.find((run) => run.entries[0].activation === wanted);
  return find(activation) ?? find(null);
}

/** @param {Api.Entry[]} entries @param {number} from The index of the first. */
export function foldRuns(entries, from) {
  /** @type {Run[]} */
  const runs = [];
  /** @type {Map<string, Run[]>} Those under way, by path. */
  const open = new Map();
  /** @type {Map<string, number>} By the path of a Retry's body. */
  const attempts = new Map();
  entries.forEach((entry, offset) => {
    const { event, task, activity, data } = entry;
    const [path, start] = [task ?? "", Date.parse(entry.at)];
    /** @param {Run["kind"]} kind @param {string} state @param {Partial<Run>} rest */
    const add = (kind, state, rest) =>
      runs[runs.push({ index: from + offset, kind, path, state, start, entries: [], ...rest }) - 1];
    if (event in NOTES) return add("note", NOTES[event], { end: start, entries: [entry] });
    if (event === "retrying") {
      attempts.set(`${path}/try`, data.attempt);
      return add("backoff", "waiting", { end: Date.parse(data.dueAt), attempt: data.attempt, entries: [entry] });
    }
    if (!task) {
      // Terminating ends an instance without a word about its tasks.
      if (ENDINGS.includes(event)) {
        for (const run of [...open.values()].flat()) Object.assign(run, { state: "cancelled", end: start });
        open.clear();
      }
      return;
    }
    const rivals = open.get(path) ?? [];
    open.set(path, rivals);
    let run = event === "started" ? undefined : runOf(entry, rivals);
    // A task that takes no time records only its end.
    if (!run) {
      const attempt = [...enclosing(path)].map((body) => attempts.get(body)).find(Boolean);
      run = add("task", "running", { attempt });
      if (rivals.length && entry.activation === null) rivals[0].overlaps = run.overlaps = true;
      rivals.push(run);
      if (activity === "Retry" && event === "started") attempts.set(`${path}/try`, 1);
    }
    run.entries.push(entry);
    if (ENDINGS.includes(event)) {
      Object.assign(run, { state: event, end: start });
      rivals.splice(rivals.indexOf(run), 1);
    }
  });
  return runs;
}

/** @param {Api.Instance} instance @param {Api.ActiveTask} active */
function stateOf({ status, error }, { waitsFor }) {
  if (hasEnded(status)) return status;
  if (waitsFor === "operator" && error) return "faulted";
  if (status === "suspended") return status;
  return waitsFor === "call" || waitsFor === "turn" ? "running" : "waiting";
}

/** How each task stands: by its last run, unless the instance is at it now. @param {Run[]} runs @param {Api.Instance} instance */
export function marksOf(runs, instance) {
  /** @type {Map<string, import("../diagram/diagram.js").Mark>} */
  const marks = new Map();
  /** @param {string} path @param {Partial<import("../diagram/diagram.js").Mark>} change */
  const update = (path, change) => marks.set(path, { state: "", runs: 0, ...marks.get(path), ...change });
  for (const { kind, path, state } of runs) {
    if (kind === "task") update(path, { state, runs: (marks.get(path)?.runs ?? 0) + 1 });
    else if (state === "undone") update(path, { state });
  }
  for (const active of instance.waitingFor) {
    const state = stateOf(instance, active);
    for (const path of enclosing(active.task)) update(path, { state: hasEnded(instance.status) ? state : "running" });
    update(active.task, { state, isCurrent: true });
  }
  return marks;
}
