/** The only code that may take steps after a cancel: a `finally` block or callback, or the disposal of a `using`. */

import type { Scope } from "./scope.ts";

/** One run of such code, with all that it calls. Like its scope, it is carried across each `await`. */
export class Cleanup {
  readonly #scope: Scope;
  readonly #outer: Cleanup | undefined;
  #hasEnded = false;

  /** The code that runs now enters it. */
  constructor(scope: Scope) {
    this.#scope = scope;
    this.#outer = scope.cleanup?.innermostOpen;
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
    this.#scope.cleanup = this.#outer;
  }

  readonly end = (): void => {
    this.#hasEnded = true;
    this.#scope.cleanupsUnderWay--;
  };
}
