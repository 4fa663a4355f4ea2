/** What a workflow's code can ask of the host. */

import { activityNames } from "../activities.ts";
import type { Code } from "./body.ts";
import { Restart } from "./errors.ts";
import { answerable, type FlowEvent } from "./events.ts";
import type { Abortable, CallOptions, HttpOptions, LinkOptions, ListenOptions, Retry, StepOptions } from "./options.ts";
import { checkKeys, checkNumber, checkRetry, checkText, durationOf } from "./options.ts";
import { reported } from "./promises.ts";
import type { StepKind } from "./protocol.ts";
import { race } from "./race.ts";
import { currentScope } from "./scope.ts";
import type { Step } from "./step.ts";
import { onTrail } from "./trail.ts";
import { workflowNames } from "./workflows.ts";

export interface HttpReply<Content = unknown> {
  status: number;
  headers: Record<string, string>;
  content: Content;
}

export interface Link {
  url: string;
  expiresAt: string;
}

type Typed<Input, Output> = (input: Input) => Output;
type Versioned = { version?: string };

export interface Flow {
  /** The instance's id. */
  readonly id: string;
  /** The workflow should `restart` soon, since it is slow to resume. */
  readonly pastIsLong: boolean;
  /** This code has been cancelled, and is cleaning up. */
  readonly isCancelled: boolean;

  /** Calls an activity of this component. */
  call<Input, Output>(
    activity: Typed<Input, Output>,
    input?: NoInfer<Input>,
    options?: CallOptions<Awaited<Output>>,
  ): Promise<Awaited<Output>>;
  /** Calls an activity by its name, `COMPONENT.FUNCTION`. */
  call<Output = unknown>(name: string, input?: unknown, options?: CallOptions<Output>): Promise<Output>;
  /** Sends a request. A status other than 2xx throws a Failure. */
  http<Content = unknown>(
    method: string,
    url: string,
    options?: HttpOptions<HttpReply<Content>>,
  ): Promise<HttpReply<Content>>;
  sleep(seconds: number, options?: Abortable): Promise<void>;
  /** Waits for an event or a request. */
  listen<Data = unknown>(type: string, options?: ListenOptions): Promise<FlowEvent<Data>>;
  /** Publishes an event, and returns its id. */
  emit(type: string, data?: unknown, options?: { subject?: string }): Promise<string>;
  /** Makes a URL that delivers one event of this type to the instance. */
  callback(type: string, options?: LinkOptions): Promise<Link>;
  /** Runs a workflow of this component as a child. */
  child<Input, Output>(
    workflow: Typed<Input, Output>,
    input?: NoInfer<Input>,
    options?: StepOptions<Awaited<Output>> & Versioned,
  ): Promise<Awaited<Output>>;
  /** Runs any workflow as a child, by its name, `NAMESPACE.NAME`. */
  child<Output = unknown>(name: string, input?: unknown, options?: StepOptions<Output> & Versioned): Promise<Output>;
  /** Starts a workflow that is not awaited, and returns its id. */
  spawn<Input>(workflow: string | Typed<Input, unknown>, input?: NoInfer<Input>, options?: Versioned): Promise<string>;
  /** Runs a block again when it fails, after undoing what it did. Its result must be JSON. */
  retry<Output>(
    block: (attempt: number) => Output,
    retry: Retry,
    options?: Omit<StepOptions<Awaited<Output>>, "retry">,
  ): Promise<Awaited<Output>>;
  /** Runs functions side by side. When one ends, the others are cancelled, and clean up before its result is given. */
  race<Branches extends readonly (() => unknown)[]>(branches: Branches): Promise<Awaited<ReturnType<Branches[number]>>>;
  /** Arms a handler, which runs if the workflow or the block around this fails or is cancelled. */
  compensate(handler: () => unknown): Promise<void>;
  /** A persistence point. */
  save(): Promise<void>;
  /** Sets a label, by which instances can be found. Null removes it. */
  label(name: string, value: unknown): void;
  /** Publishes the answer to a query. A function is asked for it whenever the workflow waits. */
  query(name: string, value: unknown): void;
  /** Begins the workflow again with this input, and with no past. */
  restart(input?: unknown): never;
}

const STEP_KEYS = ["retry", "timeout", "undo", "signal"];
const CALL_KEYS = ["retry", "timeout", "undo", "signal", "undoIfAttempted", "repeatable"];

/** A workflow's steps. Each begins when it is asked for, and its promise rejects with a Failure if it fails. */
export const flow: Flow = {
  get id() {
    return currentScope().body.id;
  },

  get pastIsLong() {
    return currentScope().body.pastIsLong;
  },

  get isCancelled() {
    return currentScope().isCancelled;
  },

  call(activity: string | Code, input?: unknown, options?: CallOptions<never>) {
    const name = typeof activity === "string" ? activity : activityName(activity);
    if (options === undefined) return promiseOf(currentScope().open("call", input, name));
    checkKeys("`flow.call`", options, CALL_KEYS);
    return promiseOf(open("call", input, { name }, options));
  },

  http(method, url, options = {}) {
    checkKeys("`flow.http`", options, ["query", "headers", "body", "secretHeaders", ...CALL_KEYS]);
    const { query, headers, body, secretHeaders, undo } = options;
    checkText("the method", method);
    checkText("the URL", url);
    const request = { method, url, query, headers, body, secretHeaders };
    const undoOnReply = undo && ((output: never) => undo(replyOf(output) as never));
    const step = open("http", request, {}, { ...options, undo: undoOnReply });
    step.convert = replyOf;
    return promiseOf(step);
  },

  sleep(seconds, options = {}) {
    checkKeys("`flow.sleep`", options, ["signal"]);
    // A time that has passed is no error, as with `setTimeout`.
    const duration = typeof seconds === "number" ? Math.max(seconds, 0) : NaN;
    checkNumber("the time of `flow.sleep`", duration);
    return promiseOf(open("sleep", duration, {}, options));
  },

  listen(type, options = {}) {
    checkKeys("`flow.listen`", options, ["subject", "where", "timeout", "signal"]);
    const scope = currentScope();
    const { subject, where, timeout, signal } = options;
    const filter = { type: checkText("an event's type", type), subject, where };
    const spare = timeout === undefined && !signal && scope.body.events.takeSpare(scope, filter);
    const step = spare || open("listen", null, { name: type, subject, where }, options);
    step.filter = filter;
    step.convert = answerable;
    scope.body.events.noteListener(step);
    return promiseOf(step);
  },

  emit(type, data, options = {}) {
    checkKeys("`flow.emit`", options, ["subject"]);
    return promiseOf(open("emit", data, { name: checkText("an event's type", type), ...options }));
  },

  callback(type, options = {}) {
    checkKeys("`flow.callback`", options, ["subject", "choices", "data", "title", "expires"]);
    checkNumber("`expires`", options.expires);
    const expires = options.expires === undefined ? undefined : durationOf(options.expires);
    return promiseOf(open("callback", { type: checkText("an event's type", type), ...options, expires }));
  },

  child(workflow: string | Code, input?: unknown, options: StepOptions<never> & Versioned = {}) {
    checkKeys("`flow.child`", options, ["version", ...STEP_KEYS]);
    return promiseOf(open("child", input, { name: workflowName(workflow), version: options.version }, options));
  },

  spawn(workflow, input, options = {}) {
    checkKeys("`flow.spawn`", options, ["version"]);
    return promiseOf(open("spawn", input, { name: workflowName(workflow), ...options }));
  },

  retry(block, retry, options = {}) {
    checkFunction("the block of `flow.retry`", block);
    checkRetry(retry);
    checkKeys("`flow.retry`", options, ["timeout", "undo", "signal"]);
    const step = open("block", null, {}, { ...options, retry });
    const run = onTrail((_: unknown, attempt: number) => block(attempt));
    step.scope.body.pieces.set(step.number, { run, isBlock: true, hasTimeout: options.timeout !== undefined });
    return promiseOf(step);
  },

  race(branches) {
    const scope = currentScope();
    for (const branch of branches) checkFunction("each branch of `flow.race`", branch);
    return reported(race(scope, branches.map(onTrail)), scope) as Promise<never>;
  },

  compensate(handler) {
    checkFunction("the handler of `flow.compensate`", handler);
    return promiseOf(open("compensation", null, {}, { undo: () => handler() }));
  },

  save() {
    return promiseOf(open("save", null));
  },

  label(name, value) {
    currentScope().body.say({ do: "label", name, value: value ?? null });
  },

  query(name, value) {
    currentScope().body.queries.set(name, value);
  },

  restart(input) {
    currentScope();
    throw new Restart(input);
  },
};

function open(kind: StepKind, input: unknown, members?: object, options?: CallOptions<never>): Step {
  const scope = currentScope();
  if (!options) return scope.open(kind, input, undefined, members);

  const { retry, timeout, undo, undoIfAttempted, repeatable, signal } = options;
  if (retry !== undefined) checkRetry(retry);
  checkNumber("`timeout`", timeout);
  signal?.throwIfAborted();
  const handler = undo && numberHandler(undo);
  const settings = { ...members, retry, timeout, undo: handler, undoIfAttempted, repeatable };
  const step = scope.open(kind, input, undefined, settings);
  if (signal) step.abortOn(signal);
  return step;
}

function numberHandler(handler: Code): number {
  checkFunction("`undo`", handler);
  const { body } = currentScope();
  const number = body.nextNumber();
  body.pieces.set(number, { run: (input) => handler(input as never) });
  return number;
}

/** The host's output has whatever type the caller says. */
function promiseOf(step: Step): Promise<never> {
  return step.promise as Promise<never>;
}

function checkFunction(what: string, value: unknown): void {
  if (typeof value !== "function") throw new TypeError(`${what} must be a function, such as \`() => flow.call(…)\``);
}

function nameIn(names: Map<Code, string>, code: Code, declarer: string): string {
  const name = names.get(code);
  if (name !== undefined) return name;
  const given = typeof code === "function" ? `\`${code.name || "this function"}\`` : `the ${typeof code} given`;
  throw new TypeError(`${given} is not in this component's \`${declarer}({ … })\`; add it there, or give a name`);
}

function activityName(activity: Code): string {
  return `${currentScope().body.component}.${nameIn(activityNames, activity, "activities")}`;
}

function workflowName(workflow: string | Code): string {
  return typeof workflow === "string" ? workflow : nameIn(workflowNames, workflow, "workflows").replaceAll("_", "-");
}

/** A handler whose step has an unknown outcome gets the request, which is passed on as it is. */
function replyOf(output: { statusCode?: number; headers?: object; content?: unknown } | null): unknown {
  if (output?.statusCode === undefined) return output;
  return { status: output.statusCode, headers: output.headers ?? {}, content: output.content ?? null };
}
