/** The project's own handlers in `.catch` and `.then`, which let a cancel pass as its `catch` blocks do. */

import { Cancelled, Unwinding } from "./errors.ts";
import type { Place, Scope } from "./scope.ts";
import { placeOf } from "./trail.ts";

/** A handler, and the promise that is derived with it, have their fallback under this key. */
export const FALLBACK = Symbol();
export type WithFallback = { [FALLBACK]?: Fallback };
type Handler = (this: unknown, ...values: unknown[]) => unknown;

export class Fallback {
  readonly #handler: Handler;
  readonly #place: Place;
  #hasPassedCancel = false;
  #recovered: Promise<unknown> | undefined;

  private constructor(handler: Handler, place: Place) {
    this.#handler = handler;
    this.#place = place;
  }

  /** Stands in for a handler. What has a method `catch` need not be a promise, so it passes on all that it gets. */
  static around(handler: Handler, scope: Scope): Handler {
    const fallback = new Fallback(handler, placeOf(scope));
    const standIn: Handler & WithFallback = function (...values) {
      if (!(values[0] instanceof Unwinding)) return handler.apply(this, values);
      fallback.#hasPassedCancel = values[0] instanceof Cancelled;
      throw values[0];
    };
    standIn[FALLBACK] = fallback;
    return standIn;
  }

  /**
   * The derived promise, as the code that runs now sees it. The cancel of other code is an ordinary error to it, so the
   * handler runs after all. A lock that is a chain of promises, `tail = result.catch(…)`, depends on that.
   */
  viewOf(derived: Promise<unknown>, scope: Scope): Promise<unknown> {
    if (placeOf(scope) === this.#place) return derived;
    return derived.then(undefined, (thrown: unknown) => {
      if (!this.#hasPassedCancel || !scope.mayTakeSteps) throw thrown;
      return (this.#recovered ??= new Promise((resolve) => resolve(this.#handler.call(undefined, thrown))));
    });
  }
}
