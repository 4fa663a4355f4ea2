/** What activities find of the host in a native test. */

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

let current: FakeHost = {};

/** Runs a test, or part of one, in which activities have this host. */
export async function withHost<T>(host: FakeHost, test: () => T): Promise<Awaited<T>> {
  const outer = current;
  current = host;
  try {
    return await test();
  } finally {
    current = outer;
  }
}

// These stand for the host's interfaces.

export function get(key: string): string | undefined {
  return new Map(Object.entries(current.config ?? {})).get(key);
}

export function publish(value: string): void {
  current.onProgress?.(parse(value));
}

export function call(name: string, input: string): string {
  try {
    const granted = new Map(Object.entries(current.functions ?? {})).get(name);
    if (!granted) throw Failure.authorization(`no host function \`${name}\`; grant it with \`withHost\``);
    return stringify(granted(parse(input) as never));
  } catch (thrown) {
    const { problem } = failureWithin(thrown) ?? new Failure(describe(thrown));
    throw Object.assign(new Error(problem.detail), { payload: problem });
  }
}
