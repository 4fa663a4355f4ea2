/** The side of a call that its activity sees. What an activity does not use is never made. */

import { format } from "node:util";

import type { Context } from "../activity.js";
import type { Level } from "../logger.js";
import type { Assignment, Call } from "./call.js";

export class CallContext implements Context {
  readonly idempotencyKey: string;
  readonly attempt: number;
  readonly tenant: string;
  readonly workflow: string;
  readonly instance: string;
  readonly task: string;
  readonly traceparent: string | undefined;
  readonly progress: unknown;
  readonly #call: Call;

  constructor(call: Call, assignment: Assignment) {
    this.idempotencyKey = assignment.key;
    this.attempt = assignment.attempt;
    this.tenant = assignment.tenant;
    this.workflow = assignment.workflow;
    this.instance = assignment.instance;
    this.task = assignment.task;
    this.traceparent = assignment.traceparent ?? undefined;
    this.progress = assignment.progress ?? undefined;
    this.#call = call;
  }

  get signal(): AbortSignal {
    return this.#call.signal;
  }

  get heartbeat(): Context["heartbeat"] {
    return (progress) => this.#call.notes.setProgress(progress);
  }

  get log(): Context["log"] {
    const at =
      (level: Level) =>
      (...message: unknown[]) =>
        this.#call.notes.addLine(level, format(...message));
    return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
  }
}
