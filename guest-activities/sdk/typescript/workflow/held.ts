/**
 * Holds back the steps of cancelled code until that code has come to rest, and refuses those whose cleanup has ended by
 * then. A queue that starts its next job from a `finally` is cleaning up only for that instant.
 */

import type { Cleanup } from "./cleanup.ts";
import type { Step } from "./step.ts";

const NOT_AWAITED =
  "a `finally` of cancelled code did not wait for a function that it called, whose steps are not taken; " +
  "await it if it is meant to clean up";

export class Held {
  /** From the first step that is held, all commands wait here, so that they keep their order. */
  commands: { text: string; step?: Step }[] | undefined;
  readonly #cleanups = new Map<Step, Cleanup>();
  #hasWarned = false;

  add(step: Step, text: string, cleanup: Cleanup): void {
    (this.commands ??= []).push({ text, step });
    this.#cleanups.set(step, cleanup);
  }

  /** The step is taken even if its cleanup does not wait for it. */
  allow(step: Step): void {
    this.#cleanups.delete(step);
  }

  /** Says the commands that stand, and returns whether a step was refused, which wakes code. */
  release(say: (text: string) => void): boolean {
    const commands = this.commands ?? [];
    this.commands = undefined;
    let hasRefused = false;
    for (const { text, step } of commands) {
      if (step && this.#hasLapsed(step)) {
        this.#refuse(step);
        hasRefused = true;
      } else {
        say(text);
      }
    }
    this.#cleanups.clear();
    return hasRefused;
  }

  #hasLapsed(step: Step): boolean {
    const cleanup = this.#cleanups.get(step);
    // A later command names a step that was cancelled, so the host must know of it.
    const wasCancelled = !step.isOpen || (step.interruption && !step.isBrief);
    return cleanup !== undefined && !cleanup.innermostOpen && !wasCancelled;
  }

  #refuse(step: Step): void {
    step.hear({ is: "cancelled", step: step.number });
    step.scope.body.pieces.delete(step.number);
    if (this.#hasWarned || !step.hasEffect) return;
    this.#hasWarned = true;
    console.warn(NOT_AWAITED);
  }
}
