/** Tells where the promises of the project's own calls go. `rewrite-calls.mjs` adds the calls of these. */

import { ambient } from "../ambient.ts";
import { Entrant } from "./entrants.ts";
import type { Forgotten } from "./forgotten.ts";
import { excuse, isPromise, noteEntrant } from "./promises.ts";
import type { Scope } from "./scope.ts";
import { stepOf } from "./step.ts";

/** An error is leaving an async function, whose promise nothing may be waiting for. */
export function escaped(thrown: unknown): unknown {
  ambient.scope?.body.unseen.add(thrown, ambient.scope);
  return thrown;
}

/** The value of a call that is a statement of its own. */
export function dropped(value: unknown): void {
  const scope = ambient.scope;
  if (!scope || !isPromise(value)) return;
  scope.body.storedPromises++;
  const step = stepOf(value);
  if (step) scope.body.held.allow(step);
  else forgottenOf(scope)?.addCall(value, scope);
}

/** The value of a call that is neither awaited nor returned there. */
export function stored(value: unknown): unknown {
  const scope = ambient.scope;
  if (!scope || !isPromise(value)) return value;
  scope.body.storedPromises++;
  if (!stepOf(value)) forgottenOf(scope)?.addStored(value, scope);
  return value;
}

/** A promise that code other than its holder may have a part in. */
export function shared(value: unknown): unknown {
  if (ambient.scope && isPromise(value)) ambient.scope.body.storedPromises++;
  return value;
}

/** The operand of `void`. */
export function voided(value: unknown): void {
  if (!ambient.scope) return;
  for (const each of itemsOf(value)) {
    if (!isPromise(each)) continue;
    if (stepOf(each)) dropped(each);
    else excuse(shared(each) as Promise<unknown>);
  }
}

function itemsOf(value: unknown): unknown[] {
  try {
    return Array.isArray(value) ? value : [value];
  } catch {
    // It is a revoked proxy.
    return [];
  }
}

/** The callback of a `forEach`, or of a `map` whose result is dropped. */
export function forEach(callback: unknown): unknown {
  return withResults(callback, (result, scope) => {
    if (stepOf(result)) dropped(result);
    else forgottenOf(scope)?.addItem(shared(result) as Promise<unknown>, scope);
  });
}

/** The callback of any other `map`, or of a method like it. */
export function map(callback: unknown): unknown {
  return withResults(callback, stored);
}

function withResults(callback: unknown, take: (result: Promise<unknown>, scope: Scope) => void): unknown {
  const scope = ambient.scope;
  if (!scope || typeof callback !== "function") return callback;
  return function (this: unknown, ...values: unknown[]) {
    const result: unknown = callback.apply(this, values);
    if (isPromise(result)) take(result, scope);
    return result;
  };
}

function forgottenOf(scope: Scope): Forgotten | undefined {
  return scope.body.stretches.get(scope.stretch)?.forgotten;
}

/** The value of a call of `flow` goes to a race, and nowhere else. */
export function alone(value: unknown): unknown {
  const step = stepOf(value);
  // A spare listener has been in other hands.
  if (step && !step.wasAwaited) step.isAlone = true;
  return value;
}

/** Another call is about to be made in the list of a race. */
export function entrant(): Entrant | undefined {
  return ambient.scope && new Entrant(ambient.scope, { isHeld: false });
}

/** The same for a call whose promise may get there by way of a variable or a parameter. */
export function heldEntrant(): Entrant | undefined {
  return ambient.scope && new Entrant(ambient.scope, { isHeld: true });
}

export function entered(call: Entrant | undefined, value: unknown): unknown {
  call?.leave();
  if (call && isPromise(value)) noteEntrant(value, call);
  return value;
}

/** The callbacks of a `map` whose results are such promises. */
export const mapOfEntrants = (callback: unknown) => map(entering(callback, entrant));
export const mapOfHeldEntrants = (callback: unknown) => map(entering(callback, heldEntrant));

function entering(callback: unknown, begin: typeof entrant): unknown {
  if (!ambient.scope || typeof callback !== "function") return callback;
  return function (this: unknown, ...values: unknown[]) {
    return entered(begin(), callback.apply(this, values));
  };
}
