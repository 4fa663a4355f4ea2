/** A handle on one instance. */

import { randomUUID } from "node:crypto";

import { CancelledError, ConflictError, FaultedError, InstanceError, SuspendedError } from "../errors.js";
import { duration, query, segment } from "../http/route.js";
import { checkOptions, checkText } from "../options.js";
import type { HistoryEntry, InstanceView, Receipt, Status } from "../views.js";
import { pause } from "../waiting.js";
import type { Abortable, Api } from "./api.js";
import { ask, type AskOptions } from "./asking.js";
import { deliver, type WorkflowEvent } from "./events.js";

/** @internal Less than proxies usually let a connection idle. */
export const POLL_MS = 30_000;
/** A host that is crowded or shutting down answers a wait at once. */
const BETWEEN_POLLS_MS = 100;

const NO_OUTPUT: Partial<Record<Status, typeof InstanceError>> = {
  faulted: FaultedError,
  cancelled: CancelledError,
  suspended: SuspendedError,
};

export interface HistoryOptions extends Abortable {
  /** The index of the first entry. */
  from?: number;
  /** Gives large inputs and outputs whole. */
  full?: boolean;
}

export interface ActionOptions extends Abortable {
  /** Checks that the action applies, and changes nothing. */
  dryRun?: boolean;
}

export interface ResumeOptions extends ActionOptions {
  /** Uses the components of the newest deployment. */
  latest?: boolean;
}

export interface MigrateOptions extends ActionOptions {
  /** Tasks that were renamed or moved, from old to new. `""` says that one is gone. */
  map?: Record<string, string>;
}

export interface RerunOptions extends Abortable {
  /** The new instance's id. By default, a fresh one. */
  id?: string;
  /** Runs the newest deployment. */
  latest?: boolean;
}

/** `current` had the newest deployment already, and `pending` moves when a host next runs it. */
export type Migration = "moved" | "current" | "pending";

interface Migrated {
  ids: string[];
  pending: string[];
  refused: { reason: string }[];
}

/** It holds only the id, which always means that id's newest run. */
export class Instance<Output = unknown> {
  readonly id: string;
  readonly #api: Api;
  readonly #path: string;

  /** @internal */
  constructor(api: Api, id: string) {
    this.id = id;
    this.#api = api;
    this.#path = `/v1/instances/${segment("an instance's id", id)}`;
  }

  /** The instance as of its last save. */
  async view(options: Abortable = {}): Promise<InstanceView<Output>> {
    checkOptions(options, ["signal"]);
    return this.#api.json({ method: "GET", path: this.#path, signal: options.signal });
  }

  /** The instance, once it has ended or is suspended. It waits for as long as that takes, also while hosts are down. */
  async wait(options: Abortable = {}): Promise<InstanceView<Output>> {
    checkOptions(options, ["signal"]);
    const { signal } = options;
    const path = this.#path + query({ wait: duration(POLL_MS) });
    for (;;) {
      const view: InstanceView<Output> = await this.#api.json({
        method: "GET",
        path,
        waitMs: POLL_MS,
        repeat: "endlessly",
        signal,
      });
      if (isSettled(view)) return view;
      await pause(BETWEEN_POLLS_MS, signal);
    }
  }

  /** Waits, and gives its output. Rejects with an `InstanceError` if it has none. */
  async output(options: Abortable = {}): Promise<Output> {
    return outputOf(await this.wait(options));
  }

  /** Puts an event into its inbox. */
  send(event: WorkflowEvent, options: Abortable = {}): Promise<Receipt> {
    return deliver(this.#api, `${this.#path}/events`, event, options);
  }

  /** Sends an event, and gives the workflow's reply. Rejects with a `RequestError` if there is none. */
  ask<Reply = unknown>(event: WorkflowEvent, options: AskOptions = {}): Promise<Reply> {
    return ask(this.#api, `${this.#path}/requests`, event, options);
  }

  /** The value of one of the workflow's `metadata.queries`. */
  async query<Value = unknown>(name: string, options: Abortable = {}): Promise<Value> {
    checkOptions(options, ["signal"]);
    const path = `${this.#path}/queries/${segment("a query's name", name)}`;
    return this.#api.json({ method: "GET", path, signal: options.signal });
  }

  /** What it has done, oldest first. */
  async *history(options: HistoryOptions = {}): AsyncGenerator<HistoryEntry, void> {
    checkOptions(options, ["from", "full", "signal"]);
    const { full, signal } = options;
    let from = options.from ?? 0;
    for (;;) {
      const path = `${this.#path}/history${query({ from, full })}`;
      const page: { entries: HistoryEntry[]; from: number; total: number } = await this.#api.json({
        method: "GET",
        path,
        signal,
      });
      yield* page.entries;
      from = page.from + page.entries.length;
      if (from >= page.total || page.entries.length === 0) return;
    }
  }

  /** Stops it, and compensates. Like the next three, it resolves once the command is durable. */
  async cancel(options: ActionOptions = {}): Promise<void> {
    await this.#act("cancel", options);
  }

  /** Ends it at once, without compensating. */
  async terminate(options: ActionOptions = {}): Promise<void> {
    await this.#act("terminate", options);
  }

  /** Holds it where it is. */
  async suspend(options: ActionOptions = {}): Promise<void> {
    await this.#act("suspend", options);
  }

  /** Lets it go on, repeating what failed. */
  async resume({ latest, ...options }: ResumeOptions = {}): Promise<void> {
    await this.#act("resume", options, { latest });
  }

  /** Deletes one that has ended, with its history. */
  async purge(options: ActionOptions = {}): Promise<void> {
    await this.#act("purge", options);
  }

  /** Moves it to the newest deployment. Rejects with a `ConflictError` if it does not fit. */
  async migrate({ map = {}, ...options }: MigrateOptions = {}): Promise<Migration> {
    const renames = Object.entries(map).map((names) => names.join("="));
    const { ids, pending, refused } = await this.#act<Migrated>("migrate", options, { map: renames });
    if (refused[0]) throw new ConflictError({ type: "about:blank", status: 409, detail: refused[0].reason });
    if (pending.length > 0) return "pending";
    return ids.length > 0 ? "moved" : "current";
  }

  /** Starts a new instance at a top-level task of this one, which has ended. */
  async rerun(from: string, options: RerunOptions = {}): Promise<Instance<Output>> {
    checkOptions(options, ["id", "latest", "signal"]);
    const { id = randomUUID(), latest, signal } = options;
    const rerun = new Instance<Output>(this.#api, id);
    const path = `${this.#path}/rerun${query({ from: checkText("a task's name", from), id, latest })}`;
    await this.#api.json({ method: "POST", path, signal });
    return rerun;
  }

  #act<Body>(action: string, options: ActionOptions, more: { latest?: boolean; map?: string[] } = {}): Promise<Body> {
    checkOptions(options, ["dryRun", "signal"]);
    const path = `${this.#path}/${action}${query({ dryRun: options.dryRun, ...more })}`;
    return this.#api.json({ method: "POST", path, repeat: "unlessSent", signal: options.signal });
  }
}

/** @internal */
export function isSettled({ status }: InstanceView): boolean {
  return status === "completed" || status in NO_OUTPUT;
}

/** @internal */
export function outputOf<Output>(settled: InstanceView<Output>): Output {
  const NoOutput = NO_OUTPUT[settled.status];
  if (NoOutput) throw new NoOutput(settled);
  return settled.output as Output;
}
