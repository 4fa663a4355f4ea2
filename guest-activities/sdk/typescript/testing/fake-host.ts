/** What activities find of the host in a native test. */

import type { Call } from "../context.ts";
import { parse, stringify } from "../exact-json.ts";
import { Failure } from "../failure.ts";
import { describe, failureWithin } from "../thrown.ts";

export interface FakeHost {
  /** The host functions that are granted, by name. One may throw a Failure. */
  functions?: Record<string, (input: never) => unknown>;
  /** The component's `config`. */
  config?: Record<string, string>;
  /** Gets each value that is published. */
  onProgress?: (value: unknown) => void;
}

let installed: FakeHost = {};

/** Runs a test, or part of one, in which activities have this host. */
export async function withHost<T>(host: FakeHost, test: () => T): Promise<Awaited<T>> {
  const outer = installed;
  installed = host;
  try {
    return await test();
  } finally {
    installed = outer;
  }
}

/** An activity that a test calls directly finds this. */
let running: Call = {
  tenant: "default",
  workflow: "test",
  instance: "test",
  task: "/do/0/test",
  attempt: 1,
  idempotencyKey: "test-key",
};

/** Runs an activity or its mock as this call of a workflow. */
export async function asCall<T>(call: Omit<Call, "tenant">, activity: () => T): Promise<Awaited<T>> {
  const outer = running;
  running = { ...outer, ...call };
  try {
    return await activity();
  } finally {
    running = outer;
  }
}

// These stand for the host's interfaces.

export function current(): Call {
  return { ...running };
}

export function get(key: string): string | undefined {
  return new Map(Object.entries(installed.config ?? {})).get(key);
}

export function publish(value: string): void {
  installed.onProgress?.(parse(value));
}

export function call(name: string, input: string): string {
  try {
    const granted = new Map(Object.entries(installed.functions ?? {})).get(name);
    if (!granted) throw Failure.authorization(`no host function \`${name}\`; grant it with \`withHost\``);
    return stringify(granted(parse(input) as never));
  } catch (thrown) {
    const { problem } = failureWithin(thrown) ?? new Failure(describe(thrown));
    throw Object.assign(new Error(problem.detail), { payload: problem });
  }
}
