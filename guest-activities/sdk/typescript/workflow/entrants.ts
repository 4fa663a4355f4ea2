/** Calls whose promises go to `Promise.race` or `any`. One that loses must not keep an event without a word. */

import type { Cleanup } from "./cleanup.ts";
import { Cancelled } from "./errors.ts";
import { type CloudEvent, matches } from "./events.ts";
import { isWanted, observe } from "./promises.ts";
import type { Scope } from "./scope.ts";
import { type Step, stepOf } from "./step.ts";
import { Trail } from "./trail.ts";

const swallowed = (type: string | undefined) =>
  `code that lost a \`Promise.race\` took an event${type ? ` \`${type}\`` : ""}, and nothing waits for its result; ` +
  "await it, or use `flow.race`, which cancels its losers";

export class Entrant {
  readonly scope: Scope;
  readonly #cleanupBefore: Cleanup | undefined;
  readonly #firstNumber: number;
  readonly #storedBefore: number;
  /** The code has its promise in a variable, and may yet await it. */
  #isHeld: boolean;
  #promise: Promise<unknown> | undefined;
  /** The listeners that no other code can reach. */
  readonly #unreachable: Step[] = [];
  readonly #listeners = new WeakSet<Step>();
  /** The last event of each type that it took. */
  readonly #taken = new Map<string, CloudEvent>();
  #result: { value: unknown } | undefined;
  /** The number of the last step that was opened before it lost. */
  #lostAt: number | undefined;
  /** It has won, or was named. */
  #isAccountedFor = false;

  /** The call is about to be made. */
  constructor(scope: Scope, { isHeld }: { isHeld: boolean }) {
    this.scope = scope;
    this.#isHeld = isHeld;
    this.#firstNumber = scope.body.lastNumber + 1;
    this.#storedBefore = scope.body.storedPromises;
    this.#cleanupBefore = scope.cleanup;
    new Trail(scope, this);
  }

  /** The call has returned. */
  leave(): void {
    this.scope.cleanup = this.#cleanupBefore;
  }

  /** What it returned. Unless it has stored a promise, only its own leads to the listeners that it opened. */
  notePromise(promise: Promise<unknown>): void {
    const { body } = this.scope;
    const own = stepOf(promise);
    this.#promise = promise;
    // Such a listener is a spare once it has lost.
    if (own?.filter && !own.isAlone) this.#isHeld = true;
    if (own || this.#isHeld || body.storedPromises !== this.#storedBefore) return;
    for (let number = this.#firstNumber; number <= body.lastNumber; number++) {
      const step = body.steps.get(number);
      if (step?.filter && step.scope === this.scope) this.#unreachable.push(step);
    }
  }

  /** Its code listens, and so does that of the entrants which called it. */
  noteListener(step: Step): void {
    this.#listeners.add(step);
    void observe(step.promise, this.#noteEvent.bind(this), () => {});
    this.#cleanupBefore?.entrant?.noteListener(step);
  }

  #noteEvent(event: CloudEvent): void {
    this.#taken.set(event.type, event);
    this.#review();
  }

  noteResult(value: unknown): void {
    this.#result = { value };
    // It may have waited for a listener that other code opened.
    if (this.scope.body.events.wasJustTaken && !this.#isHeld && this.#isAbandoned()) this.#warn();
  }

  /** A race ends with the first error, so one that comes before the end has been seen. */
  noteError(): void {
    if (this.#lostAt === undefined || isWanted(this.#promise)) this.#isAccountedFor = true;
  }

  /** The function is unwound, and does not just wait for ever, so that it gives up what it holds. */
  noteEndOfRace(result: unknown): void {
    if (this.#result && Object.is(this.#result.value, result)) this.#isAccountedFor = true;
    this.#lostAt ??= this.scope.body.lastNumber;
    for (const listener of this.#unreachable) listener.cancel(new Cancelled());
    this.#review();
  }

  /** One that is held is named if a later listener has missed its event. */
  compareWith(step: Step): void {
    const { filter } = step;
    if (!filter || step.number <= (this.#lostAt as number) || this.#listeners.has(step)) return;
    const missed = this.#taken.get(filter.type);
    if (missed && matches(missed, filter) && this.#isAbandoned()) this.#warn(missed.type);
  }

  /** Nothing can await it any more. */
  noteLastChance(): void {
    const [type] = this.#taken.keys();
    if (this.#isAbandoned()) this.#warn(type);
  }

  #review(): void {
    const { events, steps } = this.scope.body;
    if (this.#taken.size === 0 || !this.#isAbandoned()) return void events.heldLosers.delete(this);
    if (!this.#isHeld) return this.noteLastChance();
    events.heldLosers.add(this);
    for (const step of steps.values()) this.compareWith(step);
  }

  #isAbandoned(): boolean {
    return this.#lostAt !== undefined && !this.#isAccountedFor && !this.scope.isCancelled && !isWanted(this.#promise);
  }

  #warn(type?: string): void {
    this.#isAccountedFor = true;
    this.scope.body.events.heldLosers.delete(this);
    console.warn(swallowed(type));
  }
}
