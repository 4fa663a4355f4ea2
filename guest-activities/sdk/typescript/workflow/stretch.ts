/** Code that the host runs and cancels as a whole: the workflow's function, an attempt of a block, or a handler. */

import { Cancelled, problemOf, Restart } from "./errors.ts";
import { Forgotten } from "./forgotten.ts";
import { MAIN } from "./protocol.ts";
import { type Outcome, Scope } from "./scope.ts";

const CUT_SHORT =
  "a function that nothing awaits was still waiting at the end, and goes no further; " +
  "await it, or call it with `void` if it is meant to run in the background";

export class Stretch extends Scope {
  readonly forgotten = new Forgotten();

  settle(outcome: Outcome): void {
    if (this.hasEnded) return;
    if ("thrown" in outcome && this.#isBug(outcome.thrown)) return this.body.crash(outcome.thrown);
    this.outcome ??= outcome;
    this.body.closing.add(this);
  }

  #isBug(thrown: unknown): boolean {
    if (thrown instanceof Cancelled) return !this.isCancelled;
    if (thrown instanceof Restart) return !this.body.stretches.has(MAIN);
    return !problemOf(thrown);
  }

  /** A step or function that lacks an `await` is seen through, where ending would lose it without a word. */
  override canEnd(): boolean {
    if (this.isCancelled) return super.canEnd();
    const hasFailed = this.#hasFailed();
    if (!hasFailed && this.forgotten.hasItems) return false;
    const { hasCalls } = this.forgotten;
    for (const step of this.steps) {
      const mayBeForgotten = !step.wasAwaited || hasCalls;
      if (step.isBrief || (step.hasEffect && mayBeForgotten && !hasFailed)) return false;
    }
    return true;
  }

  #hasFailed(): boolean {
    return this.outcome !== undefined && "thrown" in this.outcome && !(this.outcome.thrown instanceof Restart);
  }

  end(): void {
    if (this.forgotten.hasCalls && !this.isCancelled && !this.#hasFailed()) console.warn(CUT_SHORT);
    this.#reviewLosers();
    this.body.queries.refresh();
    this.body.say({ ...this.#lastCommand(), stretch: this.stretch });
    this.hasEnded = true;
    this.body.stretches.delete(this.stretch);
    for (const step of this.steps) step.forget();
  }

  #reviewLosers(): void {
    const { heldLosers } = this.body.events;
    for (const loser of heldLosers) {
      if (loser.scope.stretch !== this.stretch) continue;
      if (!this.#hasFailed()) loser.noteLastChance();
      heldLosers.delete(loser);
    }
  }

  #lastCommand(): object {
    const unseen = this.body.unseen.takeFailure(this.stretch);
    if (this.isCancelled || !this.outcome) return { do: "stopped" };
    const outcome = unseen && !this.#hasFailed() ? unseen : this.outcome;
    if ("output" in outcome) return { do: "return", output: outcome.output ?? null };
    if (!(outcome.thrown instanceof Restart)) return this.#raise(outcome.thrown);
    if (this.stretch === MAIN) return { do: "restart", input: outcome.thrown.input ?? null };

    // The restart goes on in the code that awaits the block.
    const block = this.body.steps.get(this.stretch);
    if (block) block.interruption ??= { reason: outcome.thrown };
    return { do: "return", output: null };
  }

  #raise(thrown: unknown): object {
    const problem = problemOf(thrown);
    const block = this.body.steps.get(this.stretch);
    if (block && problem) block.raised = { thrown, problem };
    return { do: "raise", error: problem };
  }
}
