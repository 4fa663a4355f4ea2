/** `flow.race`: branches of any length, of which the first to end cancels the others. */

import { Cancelled } from "./errors.ts";
import { type Outcome, Scope } from "./scope.ts";

class Branch extends Scope {
  readonly #onSettled: (branch: Branch) => void;
  #onEnded: (() => void) | undefined;

  constructor(parent: Scope, onSettled: (branch: Branch) => void) {
    super(parent.body, parent.stretch, parent);
    this.#onSettled = onSettled;
  }

  settle(outcome: Outcome): void {
    this.outcome = outcome;
    // The race is decided, so nothing else will see an error in the cleanup.
    if (this.#onEnded && "thrown" in outcome) this.body.unseen.add(outcome.thrown, this);
    this.#onSettled(this);
  }

  /** Cancels it, and resolves when it has cleaned up. */
  stop(): Promise<void> {
    return new Promise((resolve) => {
      this.#onEnded = resolve;
      this.cancel();
    });
  }

  end(): void {
    this.hasEnded = true;
    for (const step of this.steps) step.drop();
    this.#onEnded?.();
  }
}

export async function race(parent: Scope, functions: readonly (() => unknown)[]): Promise<unknown> {
  if (!parent.mayTakeSteps) throw new Cancelled();
  const wasCancelled = parent.isCancelled;
  let branches: Branch[] = [];
  const winner = await new Promise<Branch>((resolve) => {
    branches = functions.map(() => new Branch(parent, resolve));
    branches.forEach((branch, index) => branch.run(functions[index]));
  });
  await Promise.all(branches.filter((branch) => branch !== winner).map((branch) => branch.stop()));
  if (parent.isCancelled && !wasCancelled) throw new Cancelled();
  const outcome = winner.outcome as Outcome;
  if ("thrown" in outcome) throw outcome.thrown;
  return outcome.output;
}
