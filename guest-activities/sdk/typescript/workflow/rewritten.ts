/** What the build makes the project's own code call. `rewrite.mjs` says where. Outside a workflow they do nothing. */

import { ambient } from "../ambient.ts";
import type { Forgotten } from "./forgotten.ts";
import { stepOf } from "./step.ts";

export { passUnwinding } from "./promises.ts";

/** Only a wait for a promise can be watched. */
export function awaited(value: unknown): unknown {
  return ambient.scope && !(value instanceof Promise) ? Promise.resolve(value) : value;
}

/** An error is leaving an async function, whose promise nothing may be waiting for. */
export function escaped(thrown: unknown): unknown {
  ambient.scope?.body.unseen.add(thrown, ambient.scope);
  return thrown;
}

/** The value of a call that is a statement of its own. */
export function dropped(value: unknown): void {
  if (value instanceof Promise && !stepOf(value)) forgotten()?.addCall(value);
}

/** The callback of a `forEach`, or of a `map` whose result is dropped. */
export function forEach(callback: unknown): unknown {
  const branches = forgotten();
  if (!branches || typeof callback !== "function") return callback;
  return function (this: unknown, ...values: unknown[]) {
    const result: unknown = callback.apply(this, values);
    if (result instanceof Promise && !stepOf(result)) branches.addItem(result);
    return result;
  };
}

function forgotten(): Forgotten | undefined {
  return ambient.scope?.body.stretches.get(ambient.scope.stretch)?.forgotten;
}

/** The value goes to a race, and nowhere else. */
export function alone(value: unknown): unknown {
  const step = stepOf(value);
  // A spare listener has been in other hands.
  if (step && !step.wasAwaited) step.isAlone = true;
  return value;
}
