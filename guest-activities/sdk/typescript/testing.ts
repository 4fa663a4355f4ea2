/** Runs a workflow in Node, with mocks and a virtual clock. `node sdk/test.mjs FILE` runs tests that use it. */

import { activityNames } from "./activities.ts";
import type { Problem } from "./failure.ts";
import { Clock } from "./testing/clock.ts";
import { Delayed, Instance, ownCode, type TakenStep, type World } from "./testing/instance.ts";
import { Mocks } from "./testing/mocks.ts";
import type { Code } from "./workflow/body.ts";
import type { CloudEvent } from "./workflow/events.ts";
import { watchPromises } from "./workflow/promises.ts";
import { workflowNames } from "./workflow/workflows.ts";

export { type FakeHost, withHost } from "./testing/fake-host.ts";
export type { TakenStep };

type Listener = (...values: unknown[]) => void;
/** Declared here, so that a project needs no types of Node. */
declare const process: {
  cwd(): string;
  listeners(event: string): Listener[];
  on(event: string, listener: Listener): void;
  removeAllListeners(event: string): void;
};

const TEN_YEARS = 3650 * 86_400;

export interface TestOptions {
  /**
   * Functions that stand for activities and children, by their full names, and for `http`. That one gets the request,
   * and returns any of `{ status, headers, content }`. The component's own run for real unless they are mocked.
   */
  mocks?: Record<string, Code>;
  /** By default, the name of the current folder. */
  component?: string;
  /** Where the clock starts; 2030-01-01 by default. */
  now?: Date;
}

/** Returned by a mock, this answers after so many virtual seconds. */
export function takes(seconds: number, output?: unknown): unknown {
  return new Delayed(seconds, output);
}

/** Starts a workflow, and runs it until it waits. A crash of its code is thrown, here and by each method. */
export async function start<Input, Output>(
  workflow: (input: Input) => Output,
  input: NoInfer<Input>,
  options: TestOptions = {},
): Promise<Run<Awaited<Output>>> {
  watchPromises();
  return new Run<Awaited<Output>>(workflow, input, options).advance(0);
}

export class Run<Output> {
  readonly #world: World;
  readonly #instance: Instance;
  #sent = 0;

  constructor(workflow: Code, input: unknown, options: TestOptions) {
    const { now = new Date("2030-01-01"), component = process.cwd().replace(/.*[\\/]/, "") } = options;
    const mocks = new Mocks(options.mocks ?? {});
    this.#world = { component, mocks, clock: new Clock(now), steps: [], instances: [], jobs: [], answers: new Map() };
    this.#instance = new Instance(this.#world, workflow, input);
  }

  get status(): Instance["status"] {
    return this.#instance.status;
  }

  get output(): Output | undefined {
    return this.#instance.output as Output | undefined;
  }

  get error(): Problem | undefined {
    return this.#instance.error;
  }

  get labels(): Record<string, unknown> {
    return this.#instance.labels;
  }

  get queries(): Record<string, unknown> {
    return this.#instance.queries;
  }

  /** Virtual seconds since the start. */
  get elapsed(): number {
    return this.#world.clock.elapsed;
  }

  /** Each attempt of each step so far, with those of children. */
  get steps(): TakenStep[] {
    return this.#world.steps;
  }

  /** The inputs that an activity or child was given, or the data of the events of a type that were emitted. */
  inputsOf(name: string): unknown[] {
    const isNamed = (step: TakenStep) => step.kind !== "listen" && (step.name ?? step.kind) === name;
    return this.steps.filter(isNamed).map((step) => step.input);
  }

  /** Lets so many seconds pass. */
  async advance(seconds: number): Promise<this> {
    const { clock } = this.#world;
    const end = clock.elapsed + seconds;
    do await this.#settle();
    while (clock.ringNext(end));
    clock.elapsed = end;
    return this;
  }

  /** Lets time pass until the workflow ends or waits for an event alone, for ten years at most. */
  async finish(): Promise<this> {
    const { clock } = this.#world;
    const end = clock.elapsed + TEN_YEARS;
    while (this.status === "waiting" && clock.ringNext(end)) await this.#settle();
    this.#checkMocks();
    return this;
  }

  /** Sends an event, which waits in the inbox until a listener takes it. */
  send(type: string, data?: unknown, attributes?: Partial<CloudEvent>): Promise<this> {
    this.#deliver(type, data, attributes);
    return this.advance(0);
  }

  /** Sends a request, and returns the answer that it gets at once. One that is not taken at once is withdrawn. */
  async ask(type: string, data?: unknown): Promise<{ reply: unknown } | { problem: Problem } | "notTaken" | "taken"> {
    const request = this.#deliver(type, data);
    await this.#settle();
    return this.#instance.withdraw(request) ? "notTaken" : (this.#world.answers.get(request.id) ?? "taken");
  }

  /** Cancels the instance, as an operator would. */
  cancel(): Promise<this> {
    this.#instance.stop({ cancelled: true });
    return this.advance(0);
  }

  #deliver(type: string, data: unknown = null, attributes?: Partial<CloudEvent>): CloudEvent {
    const time = new Date(this.#world.clock.nowMs).toISOString();
    const event = { specversion: "1.0", id: `sent-${++this.#sent}`, source: "/test", time, type, data, ...attributes };
    this.#instance.receive(event);
    return event;
  }

  /** Does all that takes no time. */
  async #settle(): Promise<void> {
    const { instances, jobs } = this.#world;
    for (let isBusy = true; isBusy; ) {
      isBusy = jobs.length > 0;
      for (const job of jobs.splice(0)) await job();
      for (const instance of instances) if (await withRejectionsAllowed(() => instance.takeRound())) isBusy = true;
    }
    if (this.status !== "waiting") this.#checkMocks();
  }

  #checkMocks(): void {
    const { component, mocks } = this.#world;
    const isOwn = (name: string) => [activityNames, workflowNames].some((names) => ownCode(names, component, name));
    mocks.checkSpelling(component, isOwn);
  }
}

/** A workflow may await a promise long after it was rejected, which Node takes for an error. Its body keeps watch. */
async function withRejectionsAllowed<T>(work: () => Promise<T>): Promise<T> {
  const events = ["unhandledRejection", "rejectionHandled"];
  const listeners = events.map((event) => process.listeners(event));
  const replace = (event: string, others: Listener[]) => {
    process.removeAllListeners(event);
    for (const listener of others) process.on(event, listener);
  };
  for (const event of events) replace(event, [() => {}]);
  try {
    return await work();
  } finally {
    events.forEach((event, index) => replace(event, listeners[index]));
  }
}
