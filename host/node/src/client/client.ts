/** Starting, finding and telling instances. */

/// <reference lib="esnext.disposable" preserve="true" />

import { randomUUID } from "node:crypto";

import type { TlsOptions } from "../http/endpoint.js";
import { authorization, header, Hosts, type Urls } from "../http/hosts.js";
import { duration, query, segment } from "../http/route.js";
import { stringify } from "../json/stringify.js";
import { checkOptions, checkText } from "../options.js";
import type { InstanceSummary, InstanceView, Receipt, Status } from "../views.js";
import { type Abortable, Api, Connection } from "./api.js";
import { deliver, type WorkflowEvent } from "./events.js";
import { Instance, isSettled, outputOf, POLL_MS } from "./instance.js";

const RETRY_FOR_MS = 30_000;

export interface ClientOptions {
  /** The tenant that the operator's token is to work in. */
  tenant?: string;
  tls?: TlsOptions;
  /** How long a request is made again while hosts are down or busy. By default, 30 s. */
  retryForMs?: number;
}

export interface StartOptions extends Abortable {
  /** The same id and input again is the same instance. By default, the host makes one. */
  id?: string;
  /** Begins a new run under `id`, once its last has ended and cannot be resumed. */
  reuse?: "ended";
  /** Delays it until a time, or by a length of time such as `"2h"`. */
  at?: Date | string;
  /** Lets you repeat a start that has no `id`, or has `reuse`. The client's own repeats need none. */
  idempotencyKey?: string;
  traceparent?: string;
}

/** Every part must fit. */
export interface ListOptions extends Abortable {
  workflow?: string;
  status?: Status | readonly Status[];
  /** The name or path of the task that they wait or stopped at, or of a task around it. */
  task?: string;
  errorType?: string;
  labels?: Record<string, string | number | bigint | boolean>;
  /** Started at or after a time, or a length of time ago such as `"2h"`. */
  since?: Date | string;
  before?: Date | string;
  /** How many one request fetches: 100 by default, and 1,000 at most. */
  pageSize?: number;
}

/** It keeps no process alive but while a request is under way. */
export class Client implements AsyncDisposable {
  readonly #api: Api;

  constructor(url: Urls, token: string | undefined, options?: ClientOptions);
  /** @internal */
  constructor(api: Api);
  constructor(target: Urls | Api, token?: string, options: ClientOptions = {}) {
    if (target instanceof Api) {
      this.#api = target;
      return;
    }
    checkOptions(options, ["tenant", "tls", "retryForMs"]);
    const hosts = Hosts.at(target, options.tls);
    const connection = new Connection(hosts, authorization(token), options.retryForMs ?? RETRY_FOR_MS);
    this.#api = new Api(connection, options.tenant);
  }

  /** Resolves once the start is durable. `workflow` is `NAME` or `NAMESPACE.NAME`, optionally with `@VERSION`. */
  async start<Output = unknown>(
    workflow: string,
    input: unknown = {},
    options: StartOptions = {},
  ): Promise<Instance<Output>> {
    const { id } = await this.#start(workflow, input, options, undefined);
    return this.instance(id);
  }

  /** `start` and then `output`, in one request if the instance is quick. */
  async run<Output = unknown>(workflow: string, input: unknown = {}, options: StartOptions = {}): Promise<Output> {
    const view = await this.#start<Output>(workflow, input, options, POLL_MS);
    return isSettled(view) ? outputOf(view) : this.instance<Output>(view.id).output({ signal: options.signal });
  }

  /** A handle on an instance. This makes no request. */
  instance<Output = unknown>(id: string): Instance<Output> {
    return new Instance(this.#api, id);
  }

  /** Sends an event to an instance. If that is new or over, it also starts it, with the event's data as input. */
  async sendOrStart(workflow: string, id: string, event: WorkflowEvent, options: Abortable = {}): Promise<Receipt> {
    const path = `${pathOf(workflow)}/events${query({ id: checkText("an instance's id", id) })}`;
    return deliver(this.#api, path, event, options);
  }

  /** Sends an event to all that listen for it. */
  broadcast(event: WorkflowEvent, options: Abortable = {}): Promise<Receipt> {
    return deliver(this.#api, "/v1/events", event, options);
  }

  /** Instances, newest first. Pages are fetched as they are needed. */
  async *list(options: ListOptions = {}): AsyncGenerator<InstanceSummary, void> {
    checkOptions(options, [
      "workflow",
      "status",
      "task",
      "errorType",
      "labels",
      "since",
      "before",
      "pageSize",
      "signal",
    ]);
    const { status, labels = {}, pageSize, signal, ...plain } = options;
    const selector = {
      ...plain,
      status: typeof status === "string" ? status : status?.join(","),
      label: Object.entries(labels).map(([name, value]) => `${name}=${value}`),
      limit: pageSize,
    };
    let after: string | undefined;
    do {
      const path = `/v1/instances${query({ ...selector, after })}`;
      const page: { instances: InstanceSummary[]; next: string | null } = await this.#api.json({
        method: "GET",
        path,
        signal,
      });
      yield* page.instances;
      after = page.next ?? undefined;
    } while (after !== undefined);
  }

  /** A client for another tenant. It shares this one's connections, so closing either closes both. */
  tenant(name: string): Client {
    return new Client(new Api(this.#api.connection, checkText("a tenant's name", name)));
  }

  /** Requests under way reject with a `ClosedError`. */
  close(): Promise<void> {
    this.#api.connection.close();
    return Promise.resolve();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #start<Output>(
    workflow: string,
    input: unknown,
    options: StartOptions,
    waitMs: number | undefined,
  ): Promise<InstanceView<Output>> {
    checkOptions(options, ["id", "reuse", "at", "idempotencyKey", "traceparent", "signal"]);
    const { id, reuse, at, traceparent, signal } = options;
    if (id !== undefined) checkText("an instance's id", id);
    const isKnownById = id !== undefined && reuse === undefined;
    const key = options.idempotencyKey ?? (isKnownById ? undefined : randomUUID());
    const wait = waitMs === undefined ? undefined : duration(waitMs);
    return this.#api.json({
      method: "POST",
      path: `${pathOf(workflow)}/instances${query({ id, reuse, at, wait })}`,
      headers: [...header("idempotency-key", key), ...header("traceparent", traceparent)],
      body: stringify(input),
      waitMs,
      repeat: waitMs === undefined ? undefined : "endlesslyOnceSent",
      signal,
    });
  }
}

function pathOf(workflow: string): string {
  return `/v1/workflows/${segment("a workflow's name", workflow)}`;
}
