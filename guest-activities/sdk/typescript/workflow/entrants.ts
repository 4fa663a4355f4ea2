/** Calls that are written in the list of `Promise.race` or `any`, and are no steps. */

import { Cancelled } from "./errors.ts";
import type { Scope } from "./scope.ts";
import type { Step } from "./step.ts";

const SWALLOWED =
  "a function that had lost a `Promise.race` went on and took an event, and nothing waits for its result; " +
  "use `flow.race`, which cancels its losers";

export class Entrant {
  readonly #scope: Scope;
  readonly #firstNumber: number;
  readonly #storedBefore: number;
  /** Those that no other code can reach. */
  readonly #listeners: Step[] = [];
  #isRaceOver = false;

  /** The call is about to be made. */
  constructor(scope: Scope) {
    this.#scope = scope;
    this.#firstNumber = scope.body.lastNumber + 1;
    this.#storedBefore = scope.body.storedPromises;
  }

  /** The call has returned. Unless it has stored a promise, only its own leads to the listeners that it opened. */
  noteReturn(): void {
    const { body } = this.#scope;
    if (body.storedPromises !== this.#storedBefore) return;
    for (let number = this.#firstNumber; number <= body.lastNumber; number++) {
      const step = body.steps.get(number);
      if (step?.filter && step.scope === this.#scope) this.#listeners.push(step);
    }
  }

  /** The function is unwound, and does not just wait for ever, so that it gives up what it holds. */
  noteEndOfRace(): void {
    this.#isRaceOver = true;
    for (const listener of this.#listeners) listener.cancel(new Cancelled());
  }

  /** It has a result, for which only its race has waited. */
  noteResult(): void {
    if (this.#isRaceOver && this.#scope.body.events.wasJustTaken) console.warn(SWALLOWED);
  }
}
