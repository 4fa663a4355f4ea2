/** What an answer of the host means. */

import {
  AccessError,
  ApiError,
  ConflictError,
  InvalidError,
  NotFoundError,
  UnavailableError,
  WindlassError,
} from "../errors.js";
import { isObject } from "../json/forms.js";
import { parse } from "../json/parse.js";
import type { Problem } from "../views.js";

/** The type of the service's own problems, which tells them from a workflow's with the same status. */
const NO_TYPE = "about:blank";

const ERRORS: Record<number, typeof ApiError> = {
  400: InvalidError,
  401: AccessError,
  403: AccessError,
  404: NotFoundError,
  408: UnavailableError,
  409: ConflictError,
  413: InvalidError,
  429: UnavailableError,
  502: UnavailableError,
  503: UnavailableError,
  504: UnavailableError,
};

export class Answer {
  constructor(
    readonly status: number,
    readonly text: string,
    readonly retryAfterMs: number,
  ) {}

  get isSuccess(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  /** Whether the same request may fare better later. */
  get isTemporary(): boolean {
    return ERRORS[this.status] === UnavailableError && !this.typedProblem();
  }

  /** The body of a success. */
  json<Body>(): Body {
    if (!this.isSuccess) throw this.error();
    try {
      return parse(this.text) as Body;
    } catch (cause) {
      throw new WindlassError("the answer is not JSON; is that the address of a windlass host?", { cause });
    }
  }

  error(): ApiError {
    return new (ERRORS[this.status] ?? ApiError)(this.#problem());
  }

  typedProblem(): Problem | undefined {
    const problem = this.#problem();
    return problem.type === NO_TYPE ? undefined : problem;
  }

  #problem(): Problem {
    try {
      const body = parse(this.text);
      if (isObject(body) && typeof body.type === "string") return { ...body, type: body.type, status: this.status };
    } catch {
      // A proxy answers with a page of its own.
    }
    return { type: NO_TYPE, status: this.status, detail: `the server answered ${this.status}` };
  }
}
