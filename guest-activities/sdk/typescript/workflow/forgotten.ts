/** Branches of a stretch whose promises the code does not wait for, as with `forEach(async …)`. */

import { tryToObserve, wasAwaited } from "./promises.ts";
import type { Scope } from "./scope.ts";

/** Each has the promises that are pending, with the scopes that made them. */
type Branches = Map<Promise<unknown>, Scope>;

export class Forgotten {
  /** Callbacks for the items of a list. Each is seen through to its end. */
  readonly #items: Branches = new Map();
  /** Statements. One may be a loop in the background, so it is seen through only until it sleeps or listens. */
  readonly #calls: Branches = new Map();
  /** Calls whose promises went somewhere. They count as those, as long as nothing has waited for them. */
  readonly #stored: Branches = new Map();

  addItem(promise: Promise<unknown>, scope: Scope): void {
    track(this.#items, promise, scope);
  }

  addCall(promise: Promise<unknown>, scope: Scope): void {
    track(this.#calls, promise, scope);
  }

  addStored(promise: Promise<unknown>, scope: Scope): void {
    if (!wasAwaited(promise)) track(this.#stored, promise, scope);
  }

  get hasItems(): boolean {
    return hasLive(this.#items);
  }

  get hasCalls(): boolean {
    for (const promise of this.#stored.keys()) if (wasAwaited(promise)) this.#stored.delete(promise);
    return hasLive(this.#calls) || hasLive(this.#stored);
  }
}

function track(branches: Branches, promise: Promise<unknown>, scope: Scope): void {
  if (branches.has(promise)) return;
  const end = () => branches.delete(promise);
  if (tryToObserve(promise, end, end)) branches.set(promise, scope);
}

/** What the loser of a `flow.race` has left is cancelled with it. */
function hasLive(branches: Branches): boolean {
  if (branches.size === 0) return false;
  for (const scope of branches.values()) if (!scope.isCancelled) return true;
  return false;
}
