/** What the client, a worker and an embedded host reject with. */

import type { Diagnostic, InstanceView, Problem } from "./views.js";

/** The base of all the errors here. */
export class WindlassError extends Error {
  override name = this.constructor.name;
}

/** No host has answered, after all tries. `cause` is the last one's error. */
export class UnreachableError extends WindlassError {
  constructor(
    message: string,
    /** Whether the request may have taken effect. */
    readonly mayHaveApplied: boolean,
    options?: ErrorOptions,
  ) {
    super(mayHaveApplied ? `${message}; the request may have taken effect` : message, options);
  }
}

/** The client has been closed. */
export class ClosedError extends WindlassError {}

/** The host has answered with an error. */
export class ApiError extends WindlassError {
  readonly status: number;

  constructor(readonly problem: Problem) {
    super(describe(problem));
    this.status = problem.status;
  }
}

/** 400 or 413, as for input that does not fit the workflow's schema. */
export class InvalidError extends ApiError {}
/** 401 or 403: the token is wrong, or does not open this. */
export class AccessError extends ApiError {}
/** 404: there is no such workflow, instance or query. */
export class NotFoundError extends ApiError {}
/** 409: the id is taken by another start, or the action does not apply to the instance. */
export class ConflictError extends ApiError {}
/** 408, 429, or 502 to 504, after all tries. */
export class UnavailableError extends ApiError {}

/** An instance has no output. */
export class InstanceError extends WindlassError {
  /** What ended or suspended it. */
  readonly problem: Problem | null;

  constructor(readonly instance: InstanceView) {
    super(
      `the instance \`${instance.id}\` is ${instance.status}${instance.error ? `: ${describe(instance.error)}` : ""}`,
    );
    this.problem = instance.error;
  }
}

export class FaultedError extends InstanceError {}
export class CancelledError extends InstanceError {}
/** It goes on when it is resumed. */
export class SuspendedError extends InstanceError {}

/** A request has no reply. */
export class RequestError extends WindlassError {
  constructor(
    message: string,
    /** Asking again with this `id` repeats the request, and makes no second one. */
    readonly eventId: string,
  ) {
    super(message);
  }
}

/** The workflow has refused the request. */
export class RequestRefusedError extends RequestError {
  constructor(
    readonly problem: Problem,
    eventId: string,
  ) {
    super(`the workflow refused the request: ${describe(problem)}`, eventId);
  }
}

/** Nothing took the request in time. It will never apply, and may be sent again. */
export class RequestNotTakenError extends RequestError {}
/** The instance has taken the request, and not yet answered. */
export class RequestPendingError extends RequestError {}
/** The instance took the request, and ended without answering. */
export class RequestUnansweredError extends RequestError {}

/** An embedded host has not started. `file`, `line`, `column` and `help` are those of the first reason. */
export class HostError extends WindlassError {
  readonly file: string | undefined;
  readonly line: number | undefined;
  readonly column: number | undefined;
  readonly help: string | undefined;

  constructor(
    readonly diagnostics: Diagnostic[],
    options?: ErrorOptions,
  ) {
    super(diagnostics.map(render).join("\n\n"), options);
    const [first] = diagnostics;
    this.file = first?.file ?? undefined;
    this.line = first?.position?.line;
    this.column = first?.position?.column;
    this.help = first?.help ?? undefined;
  }

  /** @internal */
  static because(message: string, help: string | null, options?: ErrorOptions): HostError {
    return new HostError([{ message, file: null, position: null, help }], options);
  }
}

function describe(problem: Problem): string {
  return problem.detail ?? problem.title ?? problem.type;
}

function render({ message, file, position, help }: Diagnostic): string {
  const lines = [message];
  if (file) lines.push(position ? `  --> ${file}:${position.line}:${position.column}` : `  --> ${file}`);
  if (help) lines.push(`help: ${help}`);
  return lines.join("\n");
}

/** @internal */
export function messageOf(thrown: unknown): string {
  // Connecting to a name with several addresses fails so, with no message of its own.
  if (thrown instanceof AggregateError && !thrown.message) return thrown.errors.map(messageOf).join("; ");
  return thrown instanceof Error ? thrown.message : String(thrown);
}
