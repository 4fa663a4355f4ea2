/** Errors that a promise was rejected with, and that no code has been thrown yet. */

import { nameOf, problemOf } from "./errors.ts";
import type { Scope } from "./scope.ts";

export class Unseen {
  /** The code may await these later, so they count only when their stretch ends. */
  readonly #failures = new Map<unknown, Scope>();
  /** Bugs, and a restart. */
  readonly #urgent = new Map<unknown, Scope>();

  add(thrown: unknown, scope: Scope): void {
    // Whoever aborts a branch need not await it.
    if (nameOf(thrown) === "AbortError") return;
    (problemOf(thrown) ? this.#failures : this.#urgent).set(thrown, scope);
  }

  delete(thrown: unknown): void {
    this.#failures.delete(thrown);
    this.#urgent.delete(thrown);
  }

  /** The first failure of a stretch. Its others are forgotten. */
  takeFailure(stretch: number): { thrown: unknown } | undefined {
    let first: { thrown: unknown } | undefined;
    for (const [thrown, scope] of this.#failures) {
      if (scope.stretch !== stretch) continue;
      first ??= { thrown };
      this.#failures.delete(thrown);
    }
    return first;
  }

  takeUrgent(): { thrown: unknown; scope: Scope } | undefined {
    if (this.#urgent.size === 0) return undefined;
    const [[thrown, scope]] = this.#urgent;
    this.#urgent.delete(thrown);
    return { thrown, scope };
  }
}
