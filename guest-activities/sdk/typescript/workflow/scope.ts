/** Code that is cancelled as a whole: a stretch, or a branch of `flow.race`. */

import { ambient } from "../ambient.ts";
import { stringify } from "../exact-json.ts";
import type { Body } from "./body.ts";
import type { Cleanup } from "./cleanup.ts";
import { Cancelled } from "./errors.ts";
import type { GuardedWait } from "./guards.ts";
import { MAIN, type StepKind } from "./protocol.ts";
import { Step } from "./step.ts";

export type Outcome = { output: unknown } | { thrown: unknown };

/** Where code runs, which is carried across each of its waits. */
export type Place = Scope | Cleanup;

export abstract class Scope {
  readonly body: Body;
  /** The number of the stretch that it is, or lies in. */
  readonly stretch: number;
  readonly parent: Scope | undefined;
  readonly depth: number;
  /** The open steps, with those of its branches. */
  readonly steps = new Set<Step>();
  /** The waits that a cancel must interrupt, with those of its branches. */
  readonly waits = new Set<GuardedWait>();
  /** While its code runs, the cleanup that this code is in. */
  cleanup: Cleanup | undefined;
  cleanupsUnderWay = 0;
  hasEnded = false;
  /** How its function ended. */
  outcome: Outcome | undefined;
  #wasCancelled = false;
  /** The parent whose cancel is its own too. A branch that begins after the cancel has none. */
  readonly #leader: Scope | undefined;
  /** The cleanup of cancelled code of which it is a branch. */
  readonly #sponsor: Cleanup | undefined;

  constructor(body: Body, stretch: number, parent?: Scope) {
    this.body = body;
    this.stretch = stretch;
    this.parent = parent;
    this.depth = parent ? parent.depth + 1 : 0;
    this.#leader = parent?.isCancelled ? undefined : parent;
    this.#sponsor = parent && parent.#neededCleanup;
  }

  get isCancelled(): boolean {
    return this.#wasCancelled || (this.#leader !== undefined && this.#leader.isCancelled);
  }

  /** That of its code which runs now. */
  get place(): Place {
    return this.cleanup ?? this;
  }

  /** Whether its code which runs now may. */
  get mayTakeSteps(): boolean {
    if (this.#isOver()) return false;
    const cleanup = this.#neededCleanup;
    return cleanup ? cleanup.innermostOpen !== undefined : !this.isCancelled;
  }

  /** The cleanup that must be under way for that. */
  get #neededCleanup(): Cleanup | undefined {
    return this.isCancelled ? this.cleanup : this.#sponsor;
  }

  /** Makes it the scope of the code that runs next. */
  readonly resume = (): void => {
    if (this.body.isRunning) ambient.scope = this;
    this.cleanup = undefined;
    this.body.timers.newest = undefined;
  };

  /** The same, for code that is about to be thrown this. */
  readonly resumeToCatch = (reason: unknown): void => {
    this.body.unseen.delete(reason);
    this.resume();
  };

  /** Runs its function, which need not be async. */
  run(code: () => unknown): void {
    const outer = ambient.scope;
    ambient.scope = this;
    new Promise((resolve) => resolve(code())).then(
      (output) => this.settle({ output }),
      (thrown: unknown) => this.settle({ thrown }),
    );
    ambient.scope = outer;
  }

  /** Takes note of how its function ended. */
  abstract settle(outcome: Outcome): void;

  /** Whether it is done with its steps, now that it is among the body's `closing`. */
  canEnd(): boolean {
    // Branches may still be cleaning up after the function has ended, but a timer that it left holds up nothing.
    for (const step of this.steps) if (!(this.outcome && step.isTimer)) return false;
    return true;
  }

  abstract end(): void;

  /** Asks the host for a step. `members` are the command's others. */
  open(kind: StepKind, input: unknown, name?: string, members?: object): Step {
    const isOrdinary = !this.parent && !this.#wasCancelled && !this.hasEnded;
    if (!isOrdinary && !this.mayTakeSteps) throw new Cancelled();
    // The common members are written by hand, which is several times as fast as a replacer.
    const stretch = this.stretch === MAIN ? "" : `,"stretch":${this.stretch}`;
    const named = name === undefined ? "" : `,"name":${stringify(name)}`;
    const others = members === undefined ? "" : stringify(members).slice(1, -1);
    const rest = `${stretch}${named}${others && `,${others}`},"input":${stringify(input)}`;
    const step = new Step(this, this.body.nextNumber(), kind);
    const command = `{"do":"${kind}","step":${step.number}${rest}}`;
    const cleanup = isOrdinary ? undefined : this.#neededCleanup;
    if (cleanup) this.body.held.add(step, command, cleanup);
    else this.body.sayText(command);
    return step;
  }

  /** Cancels the open steps. From here on only its cleanups may take others. */
  cancel(): void {
    const steps = this.isCancelled ? [] : Array.from(this.steps);
    this.#wasCancelled = true;
    for (const step of steps) {
      for (let inner = step.scope; inner.parent && inner !== this; inner = inner.parent) inner.#wasCancelled = true;
      step.cancel(new Cancelled());
    }
    this.body.closing.add(this);
  }

  #isOver(): boolean {
    return this.hasEnded || (this.parent !== undefined && this.parent.#isOver());
  }
}

/** The scope of the code that runs now. */
export function currentScope(): Scope {
  if (ambient.scope) return ambient.scope;
  throw new TypeError("`flow` works only in a workflow, not in an activity or top-level code; see `workflows({ … })`");
}
