// How each task of the diagram stands.

import { hasEnded } from "../ui/widgets.js";
import { enclosing, stateOf } from "./runs.js";

/** @typedef {import("../diagram/diagram.js").Mark} Mark */

/** @type {Record<string, string>} By the state of its handler's run. */
export const UNDO_MARKS = { undone: "undone", faulted: "not undone", cancelled: "not undone" };

/**
 * By its last run, unless the instance is at it now.
 * @param {import("./runs.js").Run[]} runs @param {Api.Instance} instance @param {(path: string) => string} placeOf
 */
export function marksOf(runs, instance, placeOf) {
  /** @type {Map<string, Mark>} */
  const marks = new Map();
  /** @param {string} path @param {Partial<Mark>} change */
  const update = (path, change) => marks.set(path, { state: "", runs: 0, ...marks.get(path), ...change });
  for (const { kind, path, state } of runs) {
    const place = placeOf(path);
    if (kind === "task") update(place, { state, runs: (marks.get(place)?.runs ?? 0) + 1 });
    if (kind === "undo") update(place, { state: UNDO_MARKS[state] ?? "undoing" });
  }
  for (const active of instance.waitingFor) {
    if (hasEnded(instance.status)) {
      if (instance.resumable && active.waitsFor === "operator")
        update(active.task, { state: "faulted", isCurrent: true });
      continue;
    }
    for (const path of enclosing(active.task)) {
      update(path, { state: "running" });
      // The task around a handler is being undone, and does not run.
      if (path.endsWith("/metadata/compensate")) break;
    }
    update(active.task, { state: stateOf(instance, active), isCurrent: true });
  }
  return marks;
}
