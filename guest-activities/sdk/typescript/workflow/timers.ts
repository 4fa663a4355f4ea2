/** The language's timers, as steps. */

import { observe } from "./promises.ts";
import { stored } from "./rewritten-calls.ts";
import { currentScope } from "./scope.ts";
import type { Step } from "./step.ts";

type Callback = (...values: unknown[]) => unknown;

export class Timers {
  /** The timer that the running code has set since it last waited. It may be what that code waits for next. */
  newest: Step | undefined;
  readonly #steps = new Map<unknown, Step>();
  #lastId = 0;

  setTimeout(callback: Callback, delayMs?: unknown, ...values: unknown[]): number {
    const id = ++this.#lastId;
    this.newest = this.#set(id, delayMs, () => stored(callback(...values)));
    return id;
  }

  setInterval(callback: Callback, delayMs?: unknown, ...values: unknown[]): number {
    const id = ++this.#lastId;
    const tick = () => {
      this.#set(id, delayMs, tick);
      callback(...values);
    };
    this.#set(id, delayMs, tick);
    return id;
  }

  clearTimeout(id: unknown): void {
    this.#steps.get(id)?.drop();
    this.#steps.delete(id);
  }

  clearInterval(id: unknown): void {
    this.clearTimeout(id);
  }

  /** `AbortSignal.timeout`. */
  timeout(delayMs: unknown): AbortSignal {
    const controller = new AbortController();
    const abort = () => controller.abort(new DOMException("the signal timed out", "TimeoutError"));
    this.#set(++this.#lastId, delayMs, abort);
    return controller.signal;
  }

  #set(id: number, delayMs: unknown, callback: () => unknown): Step {
    const scope = currentScope();
    const { place } = scope;
    const seconds = Number(delayMs) / 1000;
    const step = scope.open("sleep", Number.isFinite(seconds) && seconds > 0 ? seconds : 0);
    step.isTimer = true;
    this.#steps.set(id, step);
    const fire = () => {
      if (!this.#steps.delete(id)) return;
      place.resume();
      try {
        callback();
      } catch (thrown) {
        scope.body.unseen.add(thrown, scope);
      }
    };
    void observe(step.promise, fire, () => this.#steps.delete(id));
    return step;
  }
}
