/** Listening, in such a way that a listener which loses a race loses no event. */

import type { Problem } from "../failure.ts";
import type { Body } from "./body.ts";
import type { Entrant } from "./entrants.ts";
import type { StepNews } from "./protocol.ts";
import { currentScope, type Scope } from "./scope.ts";
import type { Step } from "./step.ts";

export interface CloudEvent<Data = unknown> {
  id: string;
  source: string;
  type: string;
  subject?: string;
  time?: string;
  data: Data;
  [attribute: string]: unknown;
}

/** An event that a workflow took. If it is a request, its sender waits for `reply` or `refuse`. */
export interface FlowEvent<Data = unknown> extends CloudEvent<Data> {
  reply(answer?: unknown): Promise<void>;
  /** The status is 422 unless it is given. */
  refuse(detail: string, problem?: Partial<Problem>): Promise<void>;
}

export interface Filter {
  type: string;
  subject?: string;
  where?: object;
}

export function matches(event: CloudEvent, { type, subject, where }: Filter): boolean {
  return event.type === type && (subject ?? event.subject) === event.subject && (!where || has(event.data, where));
}

/** An object may have more members than are wanted. Anything else must be equal. */
function has(data: unknown, wanted: unknown): boolean {
  if (typeof wanted !== "object" || wanted === null) return data === wanted;
  if (typeof data !== "object" || data === null) return false;
  if (Array.isArray(wanted) && (data as unknown[]).length !== wanted.length) return false;
  const members = data as Record<string, unknown>;
  return Object.entries(wanted).every(([name, value]) => value === undefined || has(members[name], value));
}

export function answerable(event: CloudEvent): FlowEvent {
  const request = { id: event.id, source: event.source };
  const answer = (input: unknown, refuses?: true) =>
    currentScope().open("reply", input, undefined, { request, refuses }).promise;
  const refuse = (detail: string, problem?: object) => answer({ problem: { status: 422, detail, ...problem } }, true);
  // They are not enumerable, so the event can be passed on as JSON.
  return Object.defineProperties(event as FlowEvent, {
    reply: { value: (input: unknown) => answer(input), enumerable: false },
    refuse: { value: refuse, enumerable: false },
  });
}

export class Events {
  /** Whether the code that runs now was woken by an event. */
  wasJustTaken = false;
  /** Losers of a race that have taken an event, and whose promises the code may yet await. */
  readonly heldLosers = new Set<Entrant>();
  readonly #body: Body;
  /** Listeners that were cancelled, but may have taken an event before the host heard of that. */
  readonly #cancelled = new Set<number>();
  /** The events that those took. */
  readonly #kept: CloudEvent[] = [];
  /** Listeners that lost a race, and were left open since the code may still hold them. */
  readonly #spare = new Set<Step>();

  constructor(body: Body) {
    this.#body = body;
  }

  /** The code that runs now listens with this step. */
  noteListener(step: Step): void {
    step.scope.cleanup?.entrant?.noteListener(step);
    for (const loser of this.heldLosers) loser.compareWith(step);
  }

  noteCancelled(step: Step): void {
    if (step.kind === "listen") this.#cancelled.add(step.number);
  }

  /** Takes news of a step that is no longer open. */
  hearLate(news: StepNews): void {
    if (this.#cancelled.delete(news.step) && news.is === "done") this.#kept.push(news.output as CloudEvent);
  }

  /** Gives one event that was kept to a listener, and returns whether there was such a pair. */
  deliver(): boolean {
    for (let index = 0; index < this.#kept.length; index++) {
      for (const step of this.#body.steps.values()) {
        if (!step.filter || !matches(this.#kept[index], step.filter)) continue;
        step.scope.resume();
        step.give(this.#kept.splice(index, 1)[0]);
        return true;
      }
    }
    return false;
  }

  /** The events that the body before a restart gave back. */
  inherit(events: CloudEvent[]): void {
    for (const event of events) this.#kept.push(event);
  }

  /** The workflow's function has ended, so the host gets the events that no code has read. */
  giveBack(): void {
    const ofSpares = Array.from(this.#spare).flatMap((step) => (step.event && step.waiters === 0 ? [step.event] : []));
    this.#spare.clear();
    for (const input of [...ofSpares, ...this.#kept.splice(0)]) this.#body.say({ do: "unread", input });
  }

  /** A race in which this listener took part has ended with `result`. */
  noteEndOfRace(step: Step, result: unknown): void {
    if (step.isOpen) this.#spare.add(step);
    else if (step.event === result) this.#spare.delete(step);
  }

  /** A spare listener takes the place of a new one, whose event it would otherwise take, or has taken. */
  takeSpare(scope: Scope, filter: Filter): Step | undefined {
    for (const step of this.#spare) {
      const isOfUse = step.waiters === 0 && !step.interruption && !step.scope.hasEnded;
      const fits = step.scope === scope && isSame(step.filter as Filter, filter);
      if (fits || !isOfUse) this.#spare.delete(step);
      if (fits && isOfUse) return step;
    }
    return undefined;
  }
}

function isSame(one: Filter, other: Filter): boolean {
  return has(one, other) && has(other, one);
}
