/** What an application writes: activities, and what they are given. */

import type { Level } from "./logger.js";

/** Which call this is, and its ways to reach the host. Its members can be destructured. */
export interface Context {
  /** The same for every repeat of this call. Give it to whatever must not happen twice. */
  readonly idempotencyKey: string;
  /** Counts a Retry's attempts from 1. A repeat after a crash is the same attempt. */
  readonly attempt: number;
  readonly tenant: string;
  readonly workflow: string;
  readonly instance: string;
  /** The task's path, such as `/do/0/score`. */
  readonly task: string;
  readonly traceparent: string | undefined;
  /** What this call last gave to `heartbeat` before it was cut off, if anything. */
  readonly progress: unknown;
  /** Aborts when the call is cancelled or has timed out, is another worker's now, or outlasts a shutdown's grace. */
  readonly signal: AbortSignal;
  /** Keeps up to 1 MiB of JSON for a repeat to go on from. The newest is sent, once a second at most. */
  readonly heartbeat: (progress: unknown) => void;
  /** Lines for the instance's history. They take what `console.log` takes. */
  readonly log: Record<Level, (...message: unknown[]) => void>;
}

/** Sync or async. */
export type ActivityFunction<Input = never, Output = unknown> = (input: Input, context: Context) => Output;

/** A Standard Schema, as zod, Valibot and ArkType make. */
export interface Schema<Output = unknown> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Verdict<Output> | Promise<Verdict<Output>>;
    readonly types?: { readonly output: Output } | undefined;
  };
}

export type Verdict<Output> =
  { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

export interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

/** An embedded host takes these from the application. Any other has them in its own `[workers]`. */
export interface Limits {
  /** How long a call may take if its task has no timeout, such as `"2h"`. */
  timeout?: string;
  /** How many calls run at once. */
  concurrency?: number;
  /** How often calls begin, such as `"100/s"`. */
  rate?: string;
  /** After so many failures in a row, calls wait for `pause`. */
  breaker?: { failures: number; pause: string };
}

export interface ActivityOptions<Input = unknown> extends Limits {
  /** What workflows call. By default, the function's name. */
  name?: string;
  /** Checks and converts the input. */
  input?: Schema<Input>;
}

/** @internal */
export interface Activity {
  run: ActivityFunction<unknown>;
  input: Schema | undefined;
  limits: Limits;
}
