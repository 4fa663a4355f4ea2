/** The calls that a worker holds: from their arrival until the host has heard of their end. */

import type { Activity } from "../activity.js";
import { type Assignment, Call, type Stop } from "./call.js";

/** Sync activities in a row give way to the event loop after this long, so that reports leave between them. */
const SLICE_MS = 5;

export class Calls {
  readonly #activities: ReadonlyMap<string, Activity>;
  readonly #held = new Map<number, Call>();
  readonly #waiting = new Set<Call>();
  readonly #announce: (call: Call) => void;
  #isStarting = false;
  #isOpen = true;

  constructor(activities: ReadonlyMap<string, Activity>, onNews: (call: Call) => void) {
    this.#activities = activities;
    this.#announce = (call) => {
      if (this.#held.get(call.number) === call) onNews(call);
    };
  }

  get numbers(): number[] {
    return [...this.#held.keys()];
  }

  get isEmpty(): boolean {
    return this.#held.size === 0;
  }

  get haveEnded(): boolean {
    return [...this.#held.values()].every((call) => call.hasEnded);
  }

  accept(assignments: Assignment[]): void {
    for (const assignment of assignments) {
      const call = new Call(assignment, this.#announce);
      this.#held.set(call.number, call);
      if (this.#isOpen) this.#waiting.add(call);
      else call.giveBack();
    }
    this.#startSoon();
  }

  cancel(number: number): void {
    this.#held.get(number)?.stop("cancelled");
  }

  /** Returns whether that has come as a surprise: it was held, and not cancelled. */
  forget(number: number): boolean {
    const call = this.#held.get(number);
    this.#held.delete(number);
    call?.stop("refused");
    return call !== undefined && !call.isCancelled;
  }

  /** Gives back those that have not begun, and any that still come. */
  close(): void {
    this.#isOpen = false;
    for (const call of this.#waiting) call.giveBack();
  }

  stopAll(why: Stop): void {
    for (const call of this.#held.values()) call.stop(why);
  }

  giveAllBack(): void {
    for (const call of this.#held.values()) call.giveBack();
  }

  #startSoon(): void {
    if (this.#isStarting || this.#waiting.size === 0) return;
    this.#isStarting = true;
    setImmediate(() => this.#startSome());
  }

  #startSome(): void {
    const until = performance.now() + SLICE_MS;
    for (const call of this.#waiting) {
      this.#waiting.delete(call);
      void call.run(this.#activities);
      if (performance.now() >= until) break;
    }
    this.#isStarting = false;
    this.#startSoon();
  }
}
