/** The options of steps. The build checks no types, so a misspelt one is caught here. Times are in seconds. */

export interface Retry {
  /** How often it is tried again. By default, without end. */
  count?: number;
  /** The wait before the first retry; 1 by default. */
  delay?: number;
  /** Doubles the wait each time, up to `maxDelay`. */
  exponential?: boolean;
  maxDelay?: number;
  /** The most that is added to a wait at random. */
  jitter?: number;
  /** No retry begins later than this after the first attempt. */
  duration?: number;
}

export interface Abortable {
  /** Cancels the step, which then throws the signal's reason. */
  signal?: AbortSignal;
}

export interface StepOptions<Output> extends Abortable {
  retry?: Retry;
  /** For each attempt. Then the step throws a `Timeout`. */
  timeout?: number;
  /** Armed when the step completes, and run with its output if the workflow or the block around it fails. */
  undo?: (output: Output) => unknown;
}

export interface CallOptions<Output> extends StepOptions<Output> {
  /** `undo` also runs, on the step's input, if the outcome is unknown. */
  undoIfAttempted?: boolean;
  /** Repeating it is harmless, so no save guards it. */
  repeatable?: boolean;
}

export interface HttpOptions<Output = unknown> extends CallOptions<Output> {
  query?: object;
  headers?: Record<string, string>;
  body?: unknown;
  /** Headers that the host fills from secrets, which the workflow must declare. */
  secretHeaders?: Record<string, { secret: string; prefix?: string }>;
}

export interface ListenOptions extends Abortable {
  subject?: string;
  /** Members that the event's data must have. */
  where?: object;
  /** Then it throws a `Timeout`. */
  timeout?: number;
}

export interface LinkOptions {
  subject?: string;
  /** Values, one of which the caller must give as `choice`. */
  choices?: unknown[];
  /** Members of the event's data that the caller cannot change. */
  data?: object;
  /** What the link's page asks. */
  title?: string;
  /** How long the link works; 30 days by default. */
  expires?: number;
}

const RETRY_NUMBERS = ["count", "delay", "maxDelay", "jitter", "duration"] as const;

export function checkKeys(place: string, options: object, known: readonly string[]): void {
  if (typeof options !== "object" || options === null) throw new TypeError(`${place} takes its options as an object`);
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined) throw new TypeError(`${place} has no option \`${unknown}\`; it has ${known.join(", ")}`);
}

export function checkNumber(what: string, value: unknown): void {
  if (value === undefined || (typeof value === "number" && value >= 0 && value !== Infinity)) return;
  throw new TypeError(`${what} must be a number that is not negative; times are in seconds`);
}

export function checkText(what: string, value: unknown): string {
  if (typeof value === "string") return value;
  throw new TypeError(`${what} must be text`);
}

export function checkRetry(retry: Retry): void {
  checkKeys("a Retry", retry, [...RETRY_NUMBERS, "exponential"]);
  for (const key of RETRY_NUMBERS) checkNumber(`a Retry's \`${key}\``, retry[key]);
}

/** A duration as the workflow language spells it. */
export function durationOf(seconds: number): object {
  return { milliseconds: Math.round(seconds * 1000) };
}
