/** The only code that may take steps after a cancel: a `finally` block or callback, or the disposal of a `using`. */

import type { Entrant } from "./entrants.ts";
import type { Scope } from "./scope.ts";

/** One run of such code, with all that it calls. Like its scope, it is carried across each `await`. */
export class Cleanup {
  /** The call in a race that this code is part of. See `trail.ts`. */
  readonly entrant: Entrant | undefined;
  readonly #scope: Scope;
  readonly #outer: Cleanup | undefined;
  readonly #afterwards: Cleanup | undefined;
  #hasEnded = false;

  /** The code that runs now enters it. */
  constructor(scope: Scope, entrant = scope.cleanup?.entrant) {
    this.entrant = entrant;
    this.#scope = scope;
    this.#outer = scope.cleanup?.innermostOpen;
    this.#afterwards = scope.cleanup?.entrant ? scope.cleanup : this.#outer;
    scope.cleanup = this;
    scope.cleanupsUnderWay++;
  }

  /** What it has started, and not waited for, is left with the cleanups around it. */
  get innermostOpen(): Cleanup | undefined {
    return this.#hasEnded ? this.#outer?.innermostOpen : this;
  }

  readonly resume = (): void => {
    this.#scope.resume();
    this.#scope.cleanup = this;
  };

  readonly resumeToCatch = (reason: unknown): void => {
    this.#scope.resumeToCatch(reason);
    this.#scope.cleanup = this;
  };

  /** The code that runs now goes on outside it. */
  leave(): void {
    this.#scope.cleanup = this.#afterwards;
  }

  readonly end = (): void => {
    this.#hasEnded = true;
    this.#scope.cleanupsUnderWay--;
  };
}
