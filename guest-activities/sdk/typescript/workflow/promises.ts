/**
 * Watches a workflow's promises, for what the engine does not tell: whose code goes on after an `await`, which steps
 * are waited for, and which errors nothing has seen.
 *
 * `await` reads a promise's `constructor` just before it adds its reaction. A getter there adds one of ours first, and
 * since reactions run in order, ours runs right before the code that waited. Outside a workflow all is passed on.
 */

import { ambient } from "../ambient.ts";
import type { Entrant } from "./entrants.ts";
import { Cancelled, Unwinding } from "./errors.ts";
import { FALLBACK, type WithFallback } from "./fallbacks.ts";
import type { Scope } from "./scope.ts";
import { STEP, type Step, stepOf } from "./step.ts";

type Reaction = ((value: never) => unknown) | null | undefined;
type Combinator = (this: unknown, items: Iterable<unknown>) => Promise<unknown>;

/** The promise of a hand-made sleep has its timer under this key. */
const TIMER = Symbol();
/** How often a promise that is no step's was waited for, not counting races that are over if it has an entrant. */
const WAITS = Symbol();
const ENTRANT = Symbol();
type Watched = Step["promise"] & WithFallback & { [TIMER]?: Step; [WAITS]?: number; [ENTRANT]?: Entrant };

const RESOLVED = Promise.resolve();
const nothing = () => undefined;

let engineThen: (this: Promise<unknown>, onValue: Reaction, onError: Reaction) => Watched;
let isObserving = false;
/** Frozen promises that were waited for, which can take no key. */
const frozenAwaited = new WeakSet<Promise<unknown>>();

/** Unlike `instanceof`, it does not throw for a revoked proxy. */
export function isPromise(value: unknown): value is Promise<unknown> {
  try {
    return value instanceof Promise;
  } catch {
    return false;
  }
}

/** `then`, without counting as code that waits. */
export function observe(promise: Promise<unknown>, onValue: Reaction, onError: Reaction): Watched {
  const wasObserving = isObserving;
  isObserving = true;
  try {
    return engineThen.call(promise, onValue, onError);
  } finally {
    isObserving = wasObserving;
  }
}

/** Returns whether it could. A proxy cannot be observed, nor a promise whose constructor takes no executor. */
export function tryToObserve(promise: Promise<unknown>, onValue: Reaction, onError: Reaction): boolean {
  try {
    void observe(promise, onValue, onError);
    return true;
  } catch {
    return false;
  }
}

export function wasAwaited(promise: Watched): boolean {
  return promise[WAITS] !== undefined || frozenAwaited.has(promise);
}

function addWaits(promise: Watched, count: number): void {
  if (!Reflect.set(promise, WAITS, (promise[WAITS] ?? 0) + count)) frozenAwaited.add(promise);
}

/** The code means not to wait for it. */
export function excuse(promise: Watched): void {
  addWaits(promise, 0);
}

/** Whether other code than a race that is over waits for it, or has had its result. */
export function isWanted(promise: Watched | undefined): boolean {
  const step = stepOf(promise);
  return step ? !step.isAlone && step.waiters > 0 : Boolean(promise?.[WAITS]);
}

const hasEntrant = (promise: Watched) => promise[ENTRANT] !== undefined;

/** A promise that several calls return stays with the first. */
export function noteEntrant(promise: Watched, entrant: Entrant): void {
  if (hasEntrant(promise)) return;
  const isObserved = tryToObserve(promise, entrant.noteResult.bind(entrant), entrant.noteError.bind(entrant));
  if (isObserved && Reflect.set(promise, ENTRANT, entrant)) entrant.notePromise(promise);
}

export function watchPromises(): void {
  if (engineThen !== undefined) return;
  const prototype = Promise.prototype as unknown as Record<string, unknown>;
  engineThen = prototype.then as typeof engineThen;
  Object.defineProperty(prototype, "constructor", { get: getConstructor, set: setConstructor });
  prototype.then = then;

  const statics = Promise as unknown as Record<string, Combinator>;
  statics.all = inWorkflows(statics.all, (combine, items) => combine(items));
  statics.allSettled = inWorkflows(statics.allSettled, unlessUnwinding);
  statics.any = inWorkflows(statics.any, any);
  statics.race = inWorkflows(statics.race, race);
}

function getConstructor(this: Watched): unknown {
  const scope = ambient.scope;
  if (!scope || isObserving || this === scope.body.answered || !(this instanceof Promise)) return Promise;
  noteWait(this, scope);
  if (!this[TIMER]) return Promise;
  // For a promise of another kind, `await` goes through `then`, in a job that comes right after this one.
  void observe(RESOLVED, scope.place.resume, undefined);
  return undefined;
}

function setConstructor(this: object, value: unknown): void {
  Object.defineProperty(this, "constructor", { value, writable: true, configurable: true });
}

function noteWait(promise: Watched, scope: Scope): void {
  const step = promise[STEP];
  const { timers } = scope.body;
  if (step) {
    step.waiters++;
    step.wasAwaited = true;
  } else {
    addWaits(promise, 1);
    if (timers.newest) Reflect.set(promise, TIMER, timers.newest);
  }
  timers.newest = undefined;
  const place = scope.cleanup ?? scope;
  void observe(promise, place.resume, place.resumeToCatch);
}

function then(this: Watched, onValue: Reaction, onError: Reaction): Promise<unknown> {
  const scope = ambient.scope;
  if (!scope || isObserving || this === scope.body.answered) return engineThen.call(this, onValue, onError);
  noteWait(this, scope);
  const derived = observe(this[TIMER] ? cancellable(this, this[TIMER], scope) : this, onValue, onError);
  if (this[STEP]?.isAlone) derived[STEP] = this[STEP];
  const fallback = (onError as WithFallback | undefined)?.[FALLBACK];
  if (fallback) derived[FALLBACK] = fallback;
  return reported(derived, scope);
}

/** `new Promise((wake) => setTimeout(wake, …))` never settles once its timer is cancelled. This one rejects. */
function cancellable(promise: Watched, timer: Step, scope: Scope): Promise<unknown> {
  const either = new Promise((resolve, reject) => {
    void observe(promise, resolve, reject);
    void observe(timer.promise, undefined, reject);
  });
  const { place } = scope;
  void observe(either, place.resume, place.resumeToCatch);
  // An `await` goes on one job later than a `then` does.
  void observe(observe(either, nothing, nothing), place.resume, undefined);
  return either;
}

/** Has the promise's error count as unseen until some code is thrown it. */
export function reported<T extends Promise<unknown>>(promise: T, scope: Scope): T {
  void observe(promise, undefined, (thrown) => scope.body.unseen.add(thrown, scope));
  return promise;
}

type Combining = (combine: (items: unknown[]) => Promise<unknown>, items: unknown[]) => Promise<unknown>;

function inWorkflows(original: Combinator, combining: Combining): Combinator {
  return function (items) {
    const scope = ambient.scope;
    if (!scope) return original.call(this, items);
    const combined = combining((list) => original.call(this, list), Array.from(items));
    return reported(combined, scope);
  };
}

/** `allSettled` and `any` take an error for one result among others, which must not swallow a cancel. */
const unlessUnwinding: Combining = (combine, items) =>
  new Promise((resolve, reject: (thrown: unknown) => void) => {
    const check = (thrown: unknown) => thrown instanceof Unwinding && reject(thrown);
    combine(items).then(resolve, reject);
    for (const item of items) if (item instanceof Promise) item.then(undefined, check);
  });

const any: Combining = (combine, items) => race((list) => unlessUnwinding(combine, list), items);

/** Cancels the losers that no other code can reach. */
const race: Combining = (combine, items) => {
  const steps = items.map(stepOf).filter((step) => step !== undefined);
  const waitersBefore = steps.map((step) => step.waiters);
  const entrants = items.filter((item): item is Watched => isPromise(item) && hasEntrant(item));
  const waitsBefore = entrants.map((promise) => promise[WAITS] ?? 0);
  const first = combine(items);
  const ownWaiters = steps.map((step, index) => step.waiters - waitersBefore[index]);
  const release = (step: Step, index: number, result: unknown) => {
    step.waiters -= ownWaiters[index];
    if (step.isAlone) step.drop();
    else if (step.filter) step.scope.body.events.noteEndOfRace(step, result);
  };
  const endings = entrants.map((promise, index) => watchEntrant(promise, waitsBefore[index]));
  const releaseAll = (result: unknown) => {
    // Losers that are cancelled already may still be cleaning up.
    if (result instanceof Cancelled) return;
    steps.forEach((step, index) => release(step, index, result));
    for (const end of endings) end(result);
  };
  void observe(first, releaseAll, releaseAll);
  return first;
};

/** Returns what to call when the race has ended. `waitsBefore` is the count from before the race waited for it. */
function watchEntrant(promise: Watched, waitsBefore: number): (result: unknown) => void {
  const entrant = promise[ENTRANT] as Entrant;
  const ownWaits = (promise[WAITS] ?? 0) - waitsBefore;
  return (result) => {
    if (ownWaits > 0) addWaits(promise, -ownWaits);
    entrant.noteEndOfRace(result);
  };
}
