/** Waits that have a cleanup around them. A cancel is thrown into these, if it reaches them through no step. */

import { Cancelled } from "./errors.ts";
import type { Scope } from "./scope.ts";
import { stepOf } from "./step.ts";

export class GuardedWait {
  /** When its `try` was entered, by a count. Inner ones are entered later. */
  readonly #entered: number;
  readonly #isInCleanup: boolean;
  readonly #scope: Scope;
  readonly #reject: (thrown: unknown) => void;

  constructor(scope: Scope, entered: number, reject: (thrown: unknown) => void) {
    this.#entered = entered;
    this.#isInCleanup = scope.cleanup?.innermostOpen !== undefined;
    this.#scope = scope;
    this.#reject = reject;
    for (let each: Scope | undefined = scope; each; each = each.parent) each.waits.add(this);
  }

  /** Returns whether it was still waiting. */
  end(): boolean {
    const wasWaiting = this.#scope.waits.has(this);
    for (let each: Scope | undefined = this.#scope; each; each = each.parent) each.waits.delete(this);
    return wasWaiting;
  }

  interrupt(): void {
    this.end();
    this.#scope.resume();
    this.#reject(new Cancelled());
  }

  /** A cleanup comes last, since it may wait for a lock that another is yet to release. */
  comesBefore(other: GuardedWait): boolean {
    return this.#isInCleanup === other.#isInCleanup ? this.#entered > other.#entered : other.#isInCleanup;
  }
}

/** The promise, or one that stands for it and can be interrupted. */
export function interruptible(promise: Promise<unknown>, scope: Scope, entered: number): Promise<unknown> {
  if (stepOf(promise)?.scope === scope) return promise;
  return new Promise((resolve, reject) => {
    const fail: (thrown: unknown) => void = reject;
    const wait = new GuardedWait(scope, entered, fail);
    const onValue = (value: unknown) => wait.end() && resolve(value);
    const onError = (thrown: unknown) => (wait.end() ? fail(thrown) : scope.body.unseen.add(thrown, scope));
    promise.then(onValue, onError);
  });
}

/** Throws the cancel into a scope's innermost wait, and returns whether it had one. */
export function interruptInnermost(scope: Scope): boolean {
  let innermost: GuardedWait | undefined;
  for (const wait of scope.waits) if (!innermost || wait.comesBefore(innermost)) innermost = wait;
  innermost?.interrupt();
  return innermost !== undefined;
}
