/** How an activity fails on purpose. It has the form of `Failure` in the SDK for components. */

const STANDARD = "https://open-workflow-specification.org/spec/1.0.0/errors/";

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
