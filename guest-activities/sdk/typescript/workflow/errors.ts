/** What is thrown in a workflow, and what becomes of it when nothing catches it. */

import { Failure, type Problem, STANDARD } from "../failure.ts";
import { detail, failureWithin, traceback } from "../thrown.ts";

/** A step has failed. */
export class StepFailure extends Failure {
  readonly #problem: Problem;

  constructor(problem: Problem) {
    const { type, status, permanent, retryAfterMs } = problem;
    super(problem.detail ?? problem.title ?? type, { type, permanent, retryAfterMs });
    // A workflow in YAML may raise a status that is none of HTTP's.
    Object.assign(this, { status });
    this.#problem = problem;
  }

  override get problem(): Problem {
    return this.#problem;
  }
}

/** The Failure of a step whose time ran out. */
export class Timeout extends StepFailure {
  override name = "Timeout";
}

export function failureOf(problem: Problem): Failure {
  return problem.type.endsWith("/timeout") ? new Timeout(problem) : new StepFailure(problem);
}

export function timeoutProblem(detail: string): Problem {
  return { type: `${STANDARD}timeout`, status: 408, title: "Timeout", detail, permanent: false };
}

/** Ends code from within. It runs `finally` blocks, and passes `catch` blocks. */
export class Unwinding extends Error {}

export class Cancelled extends Unwinding {
  // Libraries know by this name that they should not try again.
  override name = "AbortError";

  constructor() {
    super("the code awaits a step that was cancelled with its branch or block");
  }
}

export class Restart extends Unwinding {
  readonly input: unknown;

  constructor(input: unknown) {
    super("`flow.restart` cannot be used while the workflow is compensated");
    this.input = input;
  }
}

/** The name of an Error or a DOMException. */
export function nameOf(thrown: unknown): unknown {
  return (thrown as Error | undefined)?.name;
}

/** The problem to raise for what was thrown. A bug has none. */
export function problemOf(thrown: unknown): Problem | undefined {
  if (thrown instanceof StepFailure) return thrown.problem;
  if (thrown instanceof AggregateError) {
    const problems = thrown.errors.map(problemOf);
    return problems.every(Boolean) ? problems[0] : undefined;
  }
  const failure = failureWithin(thrown);
  if (failure) return { ...failure.problem, detail: detail(thrown, failure), traceback: traceback(thrown) };
  return nameOf(thrown) === "TimeoutError" ? timeoutProblem((thrown as Error).message) : undefined;
}
