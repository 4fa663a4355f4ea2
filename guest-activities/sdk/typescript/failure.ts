export const STANDARD = "https://open-workflow-specification.org/spec/1.0.0/errors/";

/** What a failure says besides its detail. */
export interface FailureOptions extends ErrorOptions {
  /** The problem's `type`, which a `catch` can select. By default, the standard runtime error. */
  type?: string;
  /** The problem's `status`. By default, 500. */
  status?: number;
  /** Repeating the call cannot help, so a Retry passes it on. */
  permanent?: boolean;
  /** The least time that a Retry should wait. */
  retryAfterMs?: number;
}

/** An error as workflows see it: an RFC 9457 object. */
export interface Problem {
  type: string;
  status: number;
  title?: string;
  detail?: string;
  permanent?: boolean;
  retryAfterMs?: number;
  [member: string]: unknown;
}

/** Throw it to choose the RFC 9457 problem that the workflow sees. */
export class Failure extends Error {
  override name = "Failure";
  readonly type: string;
  readonly status: number;
  readonly permanent: boolean;
  readonly retryAfterMs: number | undefined;

  constructor(detail: string, options: FailureOptions = {}) {
    super(detail, options);
    this.type = options.type ?? `${STANDARD}runtime`;
    this.status = options.status ?? 500;
    this.permanent = options.permanent ?? false;
    this.retryAfterMs = options.retryAfterMs;
    if (!Number.isInteger(this.status) || this.status < 100 || this.status > 999) {
      throw new RangeError(`a failure's status must be from 100 to 999, not ${this.status}`);
    }
  }

  /** The whole problem. That of a step which failed has every member that the host gave it. */
  get problem(): Problem {
    const waitMs = Math.min(Math.ceil(this.retryAfterMs ?? 0), Number.MAX_SAFE_INTEGER);
    const { type, status, message: detail, permanent } = this;
    return { type, status, detail, permanent, ...(waitMs > 0 && { retryAfterMs: waitMs }) };
  }

  /** Its problem, with its `name` and any members of its own. A traceback is for history, not for outputs. */
  toJSON(): Problem {
    return { ...(this as object), ...this.problem, traceback: undefined };
  }

  /** A permanent failure of the standard validation type, status 400. */
  static validation(detail: string): Failure {
    return new Failure(detail, { type: `${STANDARD}validation`, status: 400, permanent: true });
  }

  /** A permanent failure of the standard configuration type, status 400. */
  static configuration(detail: string): Failure {
    return new Failure(detail, { type: `${STANDARD}configuration`, status: 400, permanent: true });
  }

  /** A permanent failure of the standard authorization type, status 403. */
  static authorization(detail: string): Failure {
    return new Failure(detail, { type: `${STANDARD}authorization`, status: 403, permanent: true });
  }

  /** A failure of the standard communication type. It is permanent for a 4xx other than 408, 425 and 429. */
  static communication(status: number, detail: string, retryAfterMs?: number): Failure {
    const permanent = status >= 400 && status < 500 && ![408, 425, 429].includes(status);
    return new Failure(detail, { type: `${STANDARD}communication`, status, permanent, retryAfterMs });
  }
}

/** Unlike `instanceof`, this holds for errors from the bindings' realm. */
export function isError(thrown: unknown): thrown is Error {
  return thrown instanceof Error || Object.prototype.toString.call(thrown) === "[object Error]";
}

/** The error side of a WIT `result`, which the bindings throw inside an Error. Anything else is thrown on. */
export function payloadOf(thrown: unknown): unknown {
  // The bindings live in another realm, so `instanceof` is no use on what they make.
  if (typeof thrown === "object" && thrown !== null && "payload" in thrown) return thrown.payload;
  throw thrown;
}
