/** Something that the host does for a workflow, and the promise of its result. */

import type { Problem } from "../failure.ts";
import { Cancelled, failureOf } from "./errors.ts";
import type { CloudEvent, Filter } from "./events.ts";
import type { StepKind, StepNews } from "./protocol.ts";
import type { Scope } from "./scope.ts";

/** A step's promise has the step under this key. */
export const STEP = Symbol();

/** These end at once, so they are never cancelled. */
const BRIEF_KINDS: StepKind[] = ["emit", "reply", "callback", "spawn", "compensation", "save"];
/** The host passes their input on, which is of no use to the code. */
const VOID_KINDS: StepKind[] = ["sleep", "reply", "compensation", "save"];
const nothing = () => undefined;

export class Step {
  readonly scope: Scope;
  readonly number: number;
  readonly kind: StepKind;
  readonly promise: Promise<unknown> & { [STEP]?: Step };
  /** How many wait for its promise, not counting races that are over. */
  waiters = 0;
  wasAwaited = false;
  /** It was written inside a race, and no other code can reach it. */
  isAlone = false;
  /** It stands for one of the language's timers. */
  isTimer = false;
  /** What a listener takes. */
  filter: Filter | undefined;
  /** What a listener took. */
  event: CloudEvent | undefined;
  /** Makes the promise's value of the host's output. */
  convert: ((output: never) => unknown) | undefined;
  /** What it rejects with once the host has ended it, whatever the host says. */
  interruption: { reason: unknown } | undefined;
  /** What left the last attempt of a block that failed, and what the host was told of it. */
  raised: { thrown: unknown; problem: Problem } | undefined;
  #resolve!: (output: unknown) => void;
  #reject!: (reason: unknown) => void;
  #unsubscribe: (() => void) | undefined;

  constructor(scope: Scope, number: number, kind: StepKind) {
    this.scope = scope;
    this.number = number;
    this.kind = kind;
    if (VOID_KINDS.includes(kind)) this.convert = nothing;
    this.promise = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    this.promise[STEP] = this;
    scope.body.steps.set(number, this);
    for (let each: Scope | undefined = scope; each; each = each.parent) each.steps.add(this);
  }

  get isOpen(): boolean {
    return this.scope.steps.has(this);
  }

  get isBrief(): boolean {
    return BRIEF_KINDS.includes(this.kind);
  }

  get hasEffect(): boolean {
    return this.kind !== "sleep" && this.kind !== "listen";
  }

  abortOn(signal: AbortSignal): void {
    const abort = () => this.cancel(signal.reason);
    signal.addEventListener("abort", abort);
    this.#unsubscribe = () => signal.removeEventListener("abort", abort);
  }

  hear(news: StepNews): void {
    this.#close();
    if (this.interruption) return this.#reject(this.interruption.reason);
    if (news.is === "done" && this.filter) this.#noteEvent(news.output as CloudEvent);
    if (news.is === "done") return this.#resolve(this.convert ? this.convert(news.output as never) : news.output);
    const reason = news.is === "failed" ? this.#errorFor(news.error) : new Cancelled();
    this.scope.body.unseen.add(reason, this.scope);
    this.#reject(reason);
  }

  /** Ends a listener with an event that another had taken. */
  give(event: CloudEvent): void {
    this.drop();
    this.hear({ is: "done", step: this.number, output: event });
  }

  /** Cancels it, and rejects its promise. For a block, that waits until the block has cleaned up. */
  cancel(reason: unknown): void {
    if (!this.isOpen || this.interruption) return;
    this.interruption = { reason };
    if (this.isBrief) return;
    this.#askToCancel();
    if (this.kind !== "block") this.hear({ is: "cancelled", step: this.number });
  }

  /** Cancels it, and leaves its promise pending. */
  drop(): void {
    if (!this.isOpen || this.isBrief) return;
    this.#askToCancel();
    this.#close();
  }

  /** The host cancels it anyway, as its stretch has ended. */
  forget(): void {
    this.scope.body.events.noteCancelled(this);
    this.#close();
  }

  #noteEvent(event: CloudEvent): void {
    this.event = event;
    this.scope.body.events.wasJustTaken = true;
  }

  /** The very error that left a block, unless the block has failed for another reason. */
  #errorFor(problem: Problem): unknown {
    const isAsRaised = ["type", "status", "detail"].every((name) => this.raised?.problem[name] === problem[name]);
    return this.raised && isAsRaised ? this.raised.thrown : failureOf(problem);
  }

  #askToCancel(): void {
    this.scope.body.events.noteCancelled(this);
    this.scope.body.say({ do: "cancel", step: this.number });
  }

  #close(): void {
    this.#unsubscribe?.();
    this.scope.body.steps.delete(this.number);
    for (let each: Scope | undefined = this.scope; each; each = each.parent) each.steps.delete(this);
  }
}

export function stepOf(promise: unknown): Step | undefined {
  return (promise as Step["promise"] | undefined)?.[STEP];
}
