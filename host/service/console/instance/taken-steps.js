// The steps that a workflow in code has taken, as a tree. Its document does not have them; only history does.

import { asText } from "../api/json.js";
import { duration } from "../ui/time.js";
import { hasEnded, taskName } from "../ui/widgets.js";
import { UNDO_MARKS } from "./marks.js";
import { stepKindOf, stepNumberOf, titleOf } from "./run-details.js";
import { stateOf } from "./runs.js";

/** @typedef {import("./runs.js").Run} Run */

/**
 * A step with all its attempts, an attempt of a block, a compensation handler, or a turn in the instance's life.
 * @typedef {object} Taken
 * @property {string} place The same at each refresh.
 * @property {Run} run The last, if a resume has repeated it.
 * @property {Run} [attempt] The last, of a step that has a retry.
 * @property {number} from Positions in history, which unlike times have no ties.
 * @property {number} to
 * @property {Taken} [parent]
 * @property {Taken[]} inner
 * @property {import("../diagram/diagram.js").Mark} mark
 */

/** @type {Record<string, string>} The icons of the notes that are drawn among the steps. */
const NOTE_ICONS = { restarted: "for", rerun: "play", dropped: "skip", suspended: "raise" };
/** @type {Record<string, string>} By the kind of a step. */
const STEP_ICONS = {
  block: "do",
  callback: "http",
  child: "run",
  compensation: "undo",
  emit: "emit",
  http: "http",
  listen: "listen",
  reply: "emit",
  retry: "retry",
  save: "save",
  sleep: "wait",
  spawn: "run",
};

/** @param {Run} run */
const placeOf = ({ kind, key, activation }) => (kind === "note" ? `note-${key}` : `step-${activation}`);

/** @param {Run} run */
const startOf = ({ isPartial, entries }) => (isPartial || !entries.length ? -1 : entries[0].position);

/** A call that was given up may still log, which does not make it last longer. @param {Run} run */
function endOf({ end, entries }) {
  if (end === undefined) return Infinity;
  const last = entries.findLast(({ event }) => !["logged", "progress", "outcomeUnknown"].includes(event));
  // Terminating an instance ends its steps with no entry of their own.
  return last && Date.parse(last.at) === end ? last.position : Number.MAX_SAFE_INTEGER;
}

/** A backoff, or an attempt of anything but a block. @param {Run} run */
const isPartOfItsStep = ({ kind, activity, entries }) =>
  kind === "backoff" || (kind === "task" && Boolean(entries[0]?.attempt) && activity !== "Code");

/** @param {Api.Instance} instance @param {Run[]} runs */
function drawnNotes({ status, task, error }, runs) {
  const notes = runs.filter(({ kind, entries }) => kind === "note" && entries[0].event in NOTE_ICONS);
  /** @param {Run} note */
  const isSuspension = (note) => note.entries[0].event === "suspended";
  const hasCrashed = status === "suspended" && task === "/" && error;
  const crash = hasCrashed ? notes.findLast(isSuspension) : undefined;
  return { turns: notes.filter((note) => !isSuspension(note)), crash };
}

export class TakenSteps {
  /** @type {Map<string, Taken>} */
  byPlace = new Map();
  /** @type {Map<Run, Taken>} */
  byRun = new Map();
  /** @type {Taken[]} */
  outermost = [];

  /** @param {Api.Instance} instance @param {Run[]} runs */
  constructor(instance, runs) {
    const { turns, crash } = drawnNotes(instance, runs);
    const steps = runs.filter(({ kind, path }) => kind !== "note" && path !== "/");
    for (const run of [...steps, ...turns]) this.#add(run);
    if (crash) this.#add(crash).mark.isCurrent = true;
    for (const taken of this.byPlace.values()) this.#link(taken);
    this.#markPresent(instance);
  }

  /** @param {Run} run */
  #add(run) {
    const owner = isPartOfItsStep(run) && run.parent && this.byRun.get(run.parent);
    if (owner) {
      if (run.kind === "task") {
        owner.mark.runs = Math.max(owner.attempt ? owner.mark.runs + 1 : 1, run.attempt ?? 1);
        owner.attempt = run;
      }
      this.byRun.set(run, owner);
      return owner;
    }
    const place = placeOf(run);
    const taken = this.byPlace.get(place) ?? {
      place,
      run,
      from: startOf(run),
      to: 0,
      inner: [],
      mark: { state: "", runs: 0 },
    };
    taken.run = run;
    taken.to = endOf(run);
    taken.mark.state = run.kind === "undo" ? (UNDO_MARKS[run.state] ?? "undoing") : run.state;
    if (run.kind === "note" && run.state === "running") taken.mark.state = "";
    taken.mark.runs += 1;
    this.byPlace.set(place, taken);
    this.byRun.set(run, taken);
    return taken;
  }

  /** @param {Taken} taken */
  #link(taken) {
    taken.parent = this.byPlace.get(`step-${taken.run.entries[0]?.parent}`);
    (taken.parent?.inner ?? this.outermost).push(taken);
    const undone = taken.run.undoes && this.byRun.get(taken.run.undoes);
    if (undone) undone.mark.state = taken.mark.state;
  }

  /** @param {Api.Instance} instance */
  #markPresent(instance) {
    const runs = new Map([...this.byRun].map(([{ activation }, taken]) => [activation, taken]));
    for (const active of instance.waitingFor) {
      const taken = active.task !== "/" && runs.get(active.activation);
      const isThere = !hasEnded(instance.status) || (instance.resumable && active.waitsFor === "operator");
      if (taken && isThere) Object.assign(taken.mark, { state: stateOf(instance, active), isCurrent: true });
    }
  }
}

/** What else tells a step from its like. @param {Run} run @param {string} kind */
function particulars({ entries: [first] }, kind) {
  if (kind === "sleep" && typeof first?.input === "number") return duration(first.input * 1000);
  const request = kind === "http" && first?.event === "started" && first.data;
  if (request?.method) return `${asText(request.method).toUpperCase()} ${asText(request.uri)}`;
}

/** What the card of a step says. @param {Taken} taken */
export function cardOf({ run, attempt }) {
  if (run.kind === "note") {
    const [name, caption] = titleOf(run);
    return { name, title: name, kind: NOTE_ICONS[run.entries[0].event], caption };
  }
  const name = taskName(run.path);
  const number = stepNumberOf(run);
  /** @param {string} text */
  const numbered = (text) => (number ? `${text}, ${number}` : text);
  if (run.kind === "undo") {
    const undo = run.activity === "Assign" ? "undo" : `undo ${name}`;
    return {
      name: undo,
      title: numbered(undo),
      kind: "undo",
      caption: number ? `the handler of ${number}` : "a handler",
    };
  }
  const kind = stepKindOf((attempt ?? run).activity);
  const ownAttempt = run.entries[0]?.attempt;
  if (kind === "block" && ownAttempt) {
    const name = `attempt ${ownAttempt}`;
    return {
      name,
      title: numbered(name),
      kind: "do",
      caption: number ? `of ${number}` : "",
    };
  }
  const detail = particulars(attempt ?? run, kind) ?? (kind !== name && kind);
  return {
    name,
    title: numbered(name),
    kind: STEP_ICONS[kind] ?? "call",
    caption: [number, detail].filter(Boolean).join(" · "),
  };
}

/** The names that a rerun can begin at: of the function's own steps since it last began. @param {Run[]} runs */
export function rerunnableSteps(runs) {
  const restart = runs.findLastIndex(({ entries }) => entries[0]?.event === "restarted");
  const own = runs
    .slice(restart + 1)
    .filter(({ kind, step, entries }) => kind === "task" && step && !entries[0].parent);
  return [...new Set(own.map(({ path }) => taskName(path)))];
}
