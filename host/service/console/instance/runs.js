// Folds history into the rows of the timeline. Each entry names its activation, so nothing is paired by guessing.

import { hasEnded } from "../ui/widgets.js";

/**
 * One run of a task or of its undo handler, one wait between attempts, or one thing that happened to the instance.
 * @typedef {object} Run
 * @property {string} key The same at each refresh.
 * @property {"task" | "undo" | "backoff" | "note"} kind
 * @property {string} path Empty for the instance as a whole.
 * @property {string} state
 * @property {number} start
 * @property {number} [end] Absent while it is under way.
 * @property {number | null} activation
 * @property {string | null} activity
 * @property {Run} [parent]
 * @property {number[]} indexes Its pass of each loop around it, outermost first.
 * @property {boolean} [isCode] It is part of a workflow in code.
 * @property {number} [step] The number of its step there, or of the one that it undoes.
 * @property {Run} [undoes]
 * @property {number} [attempt] Of the nearest retry around it.
 * @property {boolean} [isPartial] It began before the entries that were read.
 * @property {boolean} [overlaps] Other runs of the task were under way, and history does not say which ended when.
 * @property {Api.Entry[]} entries
 */

const ENDINGS = ["completed", "faulted", "cancelled", "skipped"];
/** These record no start. */
const INSTANT = ["Assign", "IfElse", "Throw", "Emit", "PersistencePoint"];
/** @type {Record<string, string>} The events of the instance that get a row, with their colours. */
const NOTES = {
  claimed: "pending",
  suspended: "suspended",
  resumed: "running",
  cancelRequested: "cancelled",
  cancelled: "cancelled",
  compensationSkipped: "faulted",
  eventUnread: "skipped",
  dequeued: "waiting",
  migrated: "running",
  rerun: "running",
  restarted: "running",
  dropped: "skipped",
};

/** The paths of the tasks and lists around a task, innermost first. @param {string} path */
export function* enclosing(path) {
  for (let end = path.lastIndexOf("/"); end > 0; end = path.lastIndexOf("/", end - 1)) yield path.slice(0, end);
}

/** A run and those around it, innermost first. @param {Run | undefined} run */
export function* lineage(run) {
  for (; run; run = run.parent) yield run;
}

class Folder {
  /** @type {Run[]} */
  runs = [];
  /** @type {Map<number | null, Run>} The last run of each activation. */
  #byActivation = new Map();
  /** @type {Map<string, Run[]>} Stored format 1 has no activations, so its runs are found by path. */
  #byPath = new Map();
  /** @type {Map<Run, Run>} The last backoff of each retry. */
  #backoffs = new Map();
  /** @type {Set<Run>} Those that have ended since the instance was last resumed. Only a resume changes an ending. */
  #settled = new Set();
  #isIncomplete;
  #isCode;

  /** @param {Api.Entry[]} entries @param {boolean} isCode */
  constructor(entries, isCode) {
    this.#isCode = isCode;
    this.#isIncomplete = entries[0]?.position > 0;
    for (const entry of entries) {
      if (!entry.task) this.#readOfInstance(entry);
      else if (entry.event === "compensating") this.#beginUndo(entry);
      else if (entry.event === "retrying") this.#backOff(entry);
      else if (entry.event === "eventUnread") this.#note(entry);
      else this.#readOfTask(entry);
    }
  }

  /** @param {Run["kind"]} kind @param {Api.Entry} entry @param {Partial<Run>} [rest] */
  #add(kind, { position, task, at, activation, activity }, rest) {
    /** @type {Run} */
    const run = {
      key: String(position),
      kind,
      path: task ?? "",
      state: "running",
      start: Date.parse(at),
      activation,
      activity,
      indexes: [],
      entries: [],
      isCode: this.#isCode,
      ...rest,
    };
    this.runs.push(run);
    return run;
  }

  /** @param {Run} run */
  #remember(run) {
    if (run.activation !== null) this.#byActivation.set(run.activation, run);
    else this.#byPath.set(run.path, [...this.#openAt(run.path), run]);
    return run;
  }

  /** @param {string} path */
  #openAt(path) {
    return (this.#byPath.get(path) ?? []).filter(({ end }) => end === undefined);
  }

  /** @param {Api.Entry} entry */
  #note(entry) {
    const end = Date.parse(entry.at);
    const start = end - (entry.event === "dequeued" ? entry.data.queuedMs : 0);
    this.#add("note", entry, { state: NOTES[entry.event], start, end, entries: [entry] });
  }

  /** @param {Api.Entry} entry */
  #readOfInstance(entry) {
    if (entry.event in NOTES) this.#note(entry);
    if (entry.event === "resumed") this.#settled.clear();
    if (entry.event === "dropped") this.#isIncomplete = true;
    if (!ENDINGS.includes(entry.event)) return;
    // Terminating ends an instance without a word about its tasks.
    for (const run of this.runs) {
      if (run.end === undefined) this.#finish(run, run.state === "faulted" ? "faulted" : "cancelled", entry);
    }
  }

  /** @param {Run} run @param {string} state @param {Api.Entry} entry */
  #finish(run, state, { at }) {
    const end = Date.parse(at);
    Object.assign(run, { state, end });
    this.#settled.add(run);
    const backoff = this.#backoffs.get(run);
    if (backoff?.end !== undefined && backoff.end > end) Object.assign(backoff, { state: "cancelled", end });
  }

  /** The run that an entry goes on with, if there is one. @param {Api.Entry} entry */
  #runOf({ activation, event, task }) {
    const known = this.#byActivation.get(activation);
    // A resume repeats the task that failed, in the same activation.
    if (event === "started") return known?.end === undefined ? known : undefined;
    if (known) return known;
    const path = task ?? "";
    const open = this.#openAt(path).find(({ kind }) => kind === (event === "compensated" ? "undo" : "task"));
    if (open && activation !== null) this.#remember(Object.assign(open, { activation }));
    const canComeLate = event === "outcomeUnknown" || event === "logged";
    return open ?? (canComeLate ? this.#byPath.get(path)?.at(-1) : undefined);
  }

  /** @param {Api.Entry} entry */
  #parentOf({ activation, parent, task }) {
    if (activation !== null) return this.#byActivation.get(parent);
    return [...enclosing(task ?? "")].map((path) => this.#openAt(path).at(-1)).find(Boolean);
  }

  /** @param {Api.Entry} entry @param {Run} [parent] */
  #attemptOf({ activation, attempt, task }, parent) {
    const isInOldRetry = activation === null && parent?.activity === "Retry" && task?.startsWith(`${parent.path}/try/`);
    if (isInOldRetry) return this.#backoffs.get(parent)?.attempt ?? 1;
    return attempt ?? parent?.attempt;
  }

  /** @param {Api.Entry} entry */
  #begin(entry) {
    const { event, activity, index } = entry;
    const parent = this.#parentOf(entry);
    const isItsStart =
      event === "started" || event === "skipped" || "input" in entry || INSTANT.includes(activity ?? "");
    const place = this.#isCode
      ? { step: index ?? parent?.step }
      : { indexes: [...(parent?.indexes ?? []), ...(index === null ? [] : [index])] };
    const run = this.#add(event === "compensated" ? "undo" : "task", entry, {
      parent,
      ...place,
      attempt: this.#attemptOf(entry, parent),
      isPartial: this.#isIncomplete && !isItsStart,
    });
    const [rival] = entry.activation === null ? this.#openAt(run.path) : [];
    if (rival) rival.overlaps = run.overlaps = true;
    return this.#remember(run);
  }

  /** @param {Api.Entry} entry */
  #readOfTask(entry) {
    const { event, task } = entry;
    const run = this.#runOf(entry) ?? this.#begin(entry);
    run.entries.push(entry);
    // A migration can move a task that is under way.
    run.path = task ?? run.path;
    if (event === "compensated") this.#finish(run, "undone", entry);
    else if (ENDINGS.includes(event) && !this.#settled.has(run)) this.#finish(run, event, entry);
    const undo = run.parent;
    if (undo?.kind !== "undo") return;
    undo.state = run.state === "faulted" ? "faulted" : "running";
    // Stored format 1 does not record the end of a handler.
    if (undo.activation === null && run.state === "completed") this.#finish(undo, "undone", entry);
  }

  /** @param {Api.Entry} entry */
  #beginUndo(entry) {
    const undone = this.#byActivation.get(entry.data?.undoes ?? null);
    const place = this.#isCode
      ? { parent: this.#parentOf(entry), undoes: undone, step: undone?.step }
      : { parent: undone?.parent, indexes: undone?.indexes ?? [], attempt: undone?.attempt };
    this.#remember(this.#add("undo", entry, { ...place, entries: [entry] }));
  }

  /** @param {Api.Entry} entry */
  #backOff(entry) {
    const parent = this.#runOf(entry) ?? this.#begin(entry);
    const { attempt, dueAt } = entry.data;
    const wait = { state: "waiting", end: Date.parse(dueAt), attempt, parent, indexes: parent.indexes };
    this.#backoffs.set(parent, this.#add("backoff", entry, { ...wait, step: parent.step, entries: [entry] }));
  }

  /** What is under way now, which after a resume includes runs that history has as ended. @param {Api.Instance} instance */
  readPresent(instance) {
    for (const active of instance.waitingFor) {
      const { activation, activity, task, since, waitsFor } = active;
      let run = this.#byActivation.get(activation) ?? this.#openAt(task).at(-1);
      if (!run && !["turn", "start", "queue"].includes(waitsFor)) {
        const start = Date.parse(since);
        run = {
          key: `at ${activation}`,
          kind: "task",
          path: task,
          state: "",
          start,
          activation,
          activity,
          indexes: [],
          entries: [],
          isCode: this.#isCode,
        };
        this.runs.push(run);
      }
      if (!run || this.#settled.has(run)) continue;
      for (const around of lineage(run)) {
        if (around.kind === "undo") break;
        Object.assign(around, { state: around === run ? stateOf(instance, active) : "running", end: undefined });
      }
    }
  }
}

/** @param {Api.Instance} instance @param {Api.ActiveTask} active */
export function stateOf({ status, error }, { waitsFor }) {
  if (waitsFor === "operator" && error) return "faulted";
  if (status === "suspended") return status;
  return waitsFor === "call" || waitsFor === "turn" ? "running" : "waiting";
}

/** @param {Api.Entry[]} entries @param {Api.Instance} instance @param {boolean} [isCode] */
export function foldRuns(entries, instance, isCode = false) {
  const folder = new Folder(entries, isCode);
  if (!hasEnded(instance.status)) folder.readPresent(instance);
  return folder.runs;
}
