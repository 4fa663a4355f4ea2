/** The host's part in a native test: attempts, timeouts, cancellation and compensation. */

import { stringify } from "../exact-json.ts";
import { type Problem, STANDARD } from "../failure.ts";
import { timeoutProblem } from "../workflow/errors.ts";
import type { Retry } from "../workflow/options.ts";
import type { News, StepKind } from "../workflow/protocol.ts";
import { Attempts } from "./attempts.ts";
import type { Clock } from "./clock.ts";

/** A command that opens a step. */
export interface StepCommand {
  do: StepKind;
  step: number;
  stretch?: number;
  name?: string;
  input: unknown;
  subject?: string;
  where?: object;
  request?: { id: string };
  refuses?: boolean;
  retry?: Retry;
  timeout?: number;
  undo?: number;
  undoIfAttempted?: boolean;
}

export type Ending = { output: unknown } | { error: Problem } | { cancelled: true } | { restart: unknown };
export type Ended = (ending: Ending) => void;

/** Something under way. Once it is stopped, it ends in this way as soon as it can. */
export type Stop = (fate: Ending) => void;

/** What an activity learns of its attempt. */
export interface Attempt {
  attempt: number;
  idempotencyKey: string;
}

/** A step that is open. */
interface Task {
  command: StepCommand;
  frame: Frame;
  /** Those of the nearest retry, which may be its own. */
  attempts: Attempts | undefined;
  key: string;
}

/** Begins one attempt of a step that is no block. */
type Perform = (command: StepCommand, attempt: Attempt, ended: Ended) => Stop;

/** A stretch of code, with the steps that it has open and the handlers that it has armed. */
export class Frame {
  readonly steps = new Map<number, Stop>();
  readonly armed: { handler: number; input: unknown }[] = [];
  fate: Ending | undefined;
  /** How its code ended. */
  ending: Ending | undefined;
  readonly ended: Ended;
  /** Those of the nearest retry around it. */
  readonly attempts: Attempts | undefined;

  constructor(ended: Ended, attempts: Attempts | undefined) {
    this.ended = ended;
    this.attempts = attempts;
  }
}

export const CANCELLED: Problem = { type: `${STANDARD}runtime`, status: 499, detail: "cancelled", permanent: true };

export class Tasks {
  readonly news: News[] = [];
  readonly #frames = new Map<number, Frame>();
  readonly #clock: Clock;
  readonly #perform: Perform;
  readonly #suspend: (problem: Problem) => void;

  constructor(clock: Clock, perform: Perform, suspend: (problem: Problem) => void) {
    this.#clock = clock;
    this.#perform = perform;
    this.#suspend = suspend;
  }

  /** Runs a stretch. If it fails, it is undone; if not, the frame around its `block` takes over its handlers. */
  run(stretch: number, news: News, ended: Ended, block?: Task): Stop {
    const frame: Frame = new Frame((ending) => {
      if ("error" in ending || "cancelled" in ending) return this.#compensate(frame, () => ended(ending));
      block?.frame.armed.push(...frame.armed);
      ended(ending);
    }, block?.attempts);
    this.#frames.set(stretch, frame);
    this.news.push(news);
    return (fate) => {
      if (frame.fate || frame.ending) return;
      frame.fate = fate;
      this.news.push({ is: "cancel", stretch });
    };
  }

  end(stretch: number, ending: Ending): void {
    const frame = this.#frames.get(stretch) as Frame;
    frame.ending = frame.fate ?? ending;
    if (frame.steps.size === 0) return frame.ended(frame.ending);
    for (const stop of Array.from(frame.steps.values())) stop({ cancelled: true });
  }

  cancel(step: number): void {
    for (const frame of this.#frames.values()) frame.steps.get(step)?.({ cancelled: true });
  }

  open(command: StepCommand): void {
    const { step, undo } = command;
    const frame = this.#frames.get(command.stretch ?? 0) as Frame;
    const place = stringify([command.do, command.name, command.input]);
    const key = frame.attempts?.take(place) ?? crypto.randomUUID();
    const own = command.retry && new Attempts(frame.attempts);
    const stop = this.#repeat({ command, frame, attempts: own ?? frame.attempts, key }, (ending) => {
      frame.steps.delete(step);
      own?.end();
      if (!("output" in ending)) frame.attempts?.leave({ place, key });
      if ("output" in ending && undo !== undefined) frame.armed.push({ handler: undo, input: ending.output });
      if ("output" in ending) this.news.push({ is: "done", step, output: ending.output });
      else this.news.push("error" in ending ? { is: "failed", step, error: ending.error } : { is: "cancelled", step });
      if (frame.ending && frame.steps.size === 0) frame.ended(frame.ending);
    });
    frame.steps.set(step, stop);
  }

  #repeat(task: Task, ended: Ended): Stop {
    const { command } = task;
    const began = this.#clock.elapsed;
    let isStopped = false;
    let stop: Stop;
    const begin = (attempt: number) => {
      if (command.retry) task.attempts?.beginNext();
      stop = this.#attempt(task, (ending) => {
        if (isStopped || !("error" in ending)) return ended(ending);
        const wait = waitAfter(attempt, ending.error, this.#clock.elapsed - began, command.retry);
        if (wait === undefined) return ended(ending);
        stop = stopping(this.#clock.after(wait, () => begin(attempt + 1)), ended);
      });
    };
    begin(1);
    return (fate) => {
      isStopped = true;
      stop(fate);
    };
  }

  #attempt(task: Task, ended: Ended): Stop {
    const { command, frame } = task;
    const attempt = task.attempts?.number ?? 1;
    const { step, input, timeout, undo } = command;
    const end = (ending: Ending) => {
      disarm?.();
      const isUnknown = "error" in ending && ending.error.outcome === "unknown";
      if (isUnknown && command.undoIfAttempted && undo !== undefined) frame.armed.push({ handler: undo, input });
      ended(ending);
    };
    const stop =
      command.do === "block"
        ? this.run(step, { is: "run", stretch: step, attempt, input }, end, task)
        : this.#perform(command, { attempt, idempotencyKey: task.key }, end);
    const outcome = command.do === "call" || command.do === "http" ? { outcome: "unknown" } : {};
    const timeOut = () => stop({ error: { ...timeoutProblem(`no result within ${timeout} s`), ...outcome } });
    const disarm = timeout === undefined ? undefined : this.#clock.after(timeout, timeOut);
    return stop;
  }

  #compensate(frame: Frame, done: () => void): void {
    const armed = frame.armed.pop();
    if (!armed) return done();
    const { handler, input } = armed;
    this.run(handler, { is: "run", stretch: handler, attempt: 1, input }, (ending) => {
      if ("error" in ending) this.#suspend(ending.error);
      else this.#compensate(frame, done);
    });
  }
}

/** How something stops that has nothing to clean up. */
export function stopping(takeBack: () => unknown, ended: Ended): Stop {
  return (fate) => {
    takeBack();
    ended(fate);
  };
}

/** The wait before the next attempt, if there is one. A test has no jitter. */
function waitAfter(attempt: number, error: Problem, elapsed: number, retry: Retry | undefined): number | undefined {
  if (!retry || error.permanent) return undefined;
  const { count = Infinity, delay = 1, exponential, maxDelay = Infinity, duration = Infinity } = retry;
  const backoff = exponential ? Math.min(delay * 2 ** (attempt - 1), maxDelay) : delay;
  const wait = Math.max(backoff, (error.retryAfterMs ?? 0) / 1000);
  return attempt <= count && elapsed + wait <= duration ? wait : undefined;
}
