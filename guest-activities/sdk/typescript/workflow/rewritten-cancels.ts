/** Takes a cancel through the project's own code. `rewrite-cancels.mjs` adds the calls of these. */

import { ambient } from "../ambient.ts";
import { Cleanup } from "./cleanup.ts";
import { Unwinding } from "./errors.ts";
import { FALLBACK, Fallback, type WithFallback } from "./fallbacks.ts";
import { interruptible } from "./guards.ts";
import { tryToObserve } from "./promises.ts";

/** Only a wait for a promise can be watched. */
export function awaited(value: unknown): unknown {
  if (!ambient.scope) return value;
  if (!(value instanceof Promise)) return Promise.resolve(value);
  return (value as WithFallback)[FALLBACK]?.viewOf(value, ambient.scope) ?? value;
}

/** What a `then` or `catch` is called on. */
export function chained(value: unknown): unknown {
  return value instanceof Promise ? awaited(value) : value;
}

/** A `catch` block has begun. */
export function passUnwinding(thrown: unknown): void {
  if (thrown instanceof Unwinding) throw thrown;
}

/** The handler of errors in a `then` or `catch`. */
export function fallback(handler: unknown): unknown {
  return ambient.scope && typeof handler === "function" ? Fallback.around(handler as never, ambient.scope) : handler;
}

/** Code that has a cleanup is entered. */
export function guard(): number {
  return ambient.scope ? ++ambient.scope.body.lastGuard : 0;
}

/** What such code awaits. */
export function guarded(entered: number, value: unknown): unknown {
  return ambient.scope ? interruptible(awaited(value) as Promise<unknown>, ambient.scope, entered) : value;
}

/** What a `finally` is called on. A promise of another class keeps its own methods. */
export function guardedChain(entered: number, value: unknown): unknown {
  const isPlain = value instanceof Promise && Object.getPrototypeOf(value) === Promise.prototype;
  return isPlain ? guarded(entered, value) : value;
}

/** What such code goes through with `for await`. */
export function guardedItems(entered: number, items: Partial<AsyncIterable<unknown>> & Iterable<unknown>): unknown {
  if (!ambient.scope) return items;
  const iterator = items[Symbol.asyncIterator]?.();
  if (!iterator) return guardedEach(entered, items);
  const next = () => guarded(entered, iterator.next());
  return { [Symbol.asyncIterator]: () => ({ next, return: iterator.return?.bind(iterator) }) };
}

function* guardedEach(entered: number, items: Iterable<unknown>): Iterable<unknown> {
  for (const item of items) yield guarded(entered, item);
}

/** A `finally` block has begun. */
export function beginCleanup(): Cleanup | undefined {
  return ambient.scope && new Cleanup(ambient.scope);
}

export function endCleanup(cleanup: Cleanup | undefined): void {
  cleanup?.leave();
  cleanup?.end();
}

export function currentCleanup(): Cleanup | undefined {
  return ambient.scope?.cleanup;
}

/** An async function has returned its promise, perhaps from within a cleanup, in which its caller is not. */
export function backIn(cleanup: Cleanup | undefined, promise: unknown): unknown {
  if (ambient.scope) ambient.scope.cleanup = cleanup;
  return promise;
}

/** The callback of a `finally`. */
export function cleaning(callback: unknown): unknown {
  if (!ambient.scope || typeof callback !== "function") return callback;
  return function (this: unknown, ...values: unknown[]) {
    const cleanup = beginCleanup();
    let result: unknown;
    try {
      result = callback.apply(this, values);
      return result;
    } finally {
      cleanup?.leave();
      const endsLater = result instanceof Promise && tryToObserve(result, cleanup?.end, cleanup?.end);
      if (!endsLater) cleanup?.end();
    }
  };
}

/** Two resources to declare around a `using`. The last is disposed of first, so they make a cleanup of its disposal. */
export function disposal(): { entered: number; before: object; after: object } {
  // The second is the key that the bundler falls back on.
  const dispose = (Symbol as { dispose?: symbol }).dispose ?? Symbol.for("Symbol.dispose");
  let cleanup: Cleanup | undefined;
  return {
    entered: guard(),
    before: { [dispose]: () => endCleanup(cleanup) },
    after: { [dispose]: () => (cleanup = beginCleanup()) },
  };
}
