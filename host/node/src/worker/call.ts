/** One try of a call, from its arrival to the report of its end. */

import type { Activity } from "../activity.js";
import { messageOf } from "../errors.js";
import { Failure } from "../failure.js";
import { writeLike } from "../json/forms.js";
import { stringify } from "../json/stringify.js";
import { CallContext } from "./context.js";
import { Notes } from "./notes.js";
import { misfit, type ReportedError, reportOf } from "./problems.js";

const OUTPUT_BYTES = 16 << 20;
/** As the host has it for a component's output. */
const OVER_A_LIMIT = { kind: "limit", title: "Limit exceeded", status: 413 };
const RETURNED = ',"returned":true';

/** A call as the host sends it. */
export interface Assignment {
  call: number;
  activity: string;
  input: unknown;
  key: string;
  attempt: number;
  tenant: string;
  instance: string;
  workflow: string;
  task: string;
  progress: unknown;
  traceparent: string | null;
}

const STOPS = {
  cancelled: "the call was cancelled",
  refused: "the call is no longer this worker's",
  leaving: "the worker is shutting down",
};

export type Stop = keyof typeof STOPS;

export class Call {
  readonly number: number;
  readonly #assignment: Assignment;
  readonly #onNews: (call: Call) => void;
  #state: "waiting" | "running" | "ended" = "waiting";
  /** The member of a report that tells its end, with a comma before it. */
  #ending = "";
  #stop: Stop | undefined;
  #controller: AbortController | undefined;
  #notes: Notes | undefined;

  constructor(assignment: Assignment, onNews: (call: Call) => void) {
    this.number = assignment.call;
    this.#assignment = assignment;
    this.#onNews = onNews;
  }

  get hasEnded(): boolean {
    return this.#state === "ended";
  }

  get isCancelled(): boolean {
    return this.#stop === "cancelled";
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    this.#abortIfStopped();
    return this.#controller.signal;
  }

  get notes(): Notes {
    return (this.#notes ??= new Notes(() => {
      if (!this.hasEnded) this.#onNews(this);
    }));
  }

  /** Never rejects. A sync activity has ended by the time that it returns. */
  async run(activities: ReadonlyMap<string, Activity>): Promise<void> {
    if (this.#state !== "waiting") return;
    this.#state = "running";
    const { activity: name, input } = this.#assignment;
    try {
      const activity = activities.get(name);
      if (!activity) throw Failure.configuration(`this worker has no activity \`${name}\``);
      const { run, input: schema } = activity;

      const checking = schema ? schema["~standard"].validate(input) : { value: input };
      const verdict = isThenable(checking) ? await checking : checking;
      if (this.#stop) return this.#endAsStopped();
      if (verdict.issues) throw misfit(verdict.issues);
      writeLike(input, verdict.value);

      const result = run(verdict.value, new CallContext(this, this.#assignment));
      const output = isThenable(result) ? await result : result;
      writeLike(input, output);
      this.#complete(output);
    } catch (thrown) {
      if (this.#stop) this.#endAsStopped();
      else this.fail(reportOf(thrown));
    }
  }

  /** One that has not begun ends at once. Any other ends when its activity does. */
  stop(why: Stop): void {
    if (this.hasEnded) return;
    this.#stop ??= why;
    if (this.#state === "running") this.#abortIfStopped();
    else if (why === "cancelled") this.fail({ detail: STOPS.cancelled });
    else this.giveBack();
  }

  /** Whatever its activity still does is not reported. */
  giveBack(): void {
    this.#end(RETURNED, "keep");
  }

  fail(error: ReportedError): void {
    this.#end(`,"error":${stringify(error)}`, "keep");
  }

  /** Its entry in a report, with what has happened since the last. */
  takeNews(): string {
    return `{"call":${this.number}${this.#notes?.take() ?? ""}${this.#ending}}`;
  }

  #complete(output: unknown): void {
    // An activity that has seen its signal may have left its loop early, and so have half a result.
    if (this.#controller?.signal.aborted) return this.#endAsStopped();
    let text: string;
    try {
      text = stringify(output);
    } catch (cause) {
      return this.fail(unusableOutput(`the output is not JSON: ${messageOf(cause)}`));
    }
    const bytes = Buffer.byteLength(text);
    if (bytes <= OUTPUT_BYTES) return this.#end(`,"output":${text}`, "drop");
    this.fail({ ...unusableOutput(`the output is ${bytes} bytes; the limit is ${OUTPUT_BYTES}`), ...OVER_A_LIMIT });
  }

  #endAsStopped(): void {
    if (this.isCancelled) this.fail({ detail: STOPS.cancelled, outcome: "unknown" });
    else this.giveBack();
  }

  #end(ending: string, progress: "keep" | "drop"): void {
    if (this.hasEnded) return;
    this.#state = "ended";
    this.#ending = ending;
    this.#notes?.close(progress);
    this.#onNews(this);
  }

  #abortIfStopped(): void {
    if (this.#stop) this.#controller?.abort(new DOMException(STOPS[this.#stop], "AbortError"));
  }
}

/** The activity has run to its end, so it has had its effect. */
export function unusableOutput(detail: string): ReportedError {
  return { detail, permanent: true, outcome: "unknown" };
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as Partial<PromiseLike<unknown>> | null | undefined)?.then === "function";
}
