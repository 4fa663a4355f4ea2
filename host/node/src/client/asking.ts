/** Requests: events whose sender waits for the workflow's reply. */

import { RequestNotTakenError, RequestPendingError, RequestRefusedError, RequestUnansweredError } from "../errors.js";
import type { Answer } from "../http/answer.js";
import { duration, query } from "../http/route.js";
import { checkOptions } from "../options.js";
import type { Abortable, Api } from "./api.js";
import { complete, type WorkflowEvent } from "./events.js";

const DEFAULT_WAIT_MS = 30_000;
/** The host waits no longer. A longer wait sends the same request again. */
const LONGEST_POLL_MS = 300_000;
const TAKEN = 202;
const NOT_TAKEN = "urn:windlass:request-not-taken";
const UNANSWERED = "urn:windlass:request-unanswered";

export interface AskOptions extends Abortable {
  /** How long the workflow has to take the request and reply. By default, 30 s. */
  waitMs?: number;
}

export async function ask<Reply>(api: Api, route: string, event: WorkflowEvent, options: AskOptions): Promise<Reply> {
  checkOptions(options, ["waitMs", "signal"]);
  const { id, body } = complete(event);
  let leftMs = options.waitMs ?? DEFAULT_WAIT_MS;
  for (;;) {
    const waitMs = Math.min(leftMs, LONGEST_POLL_MS);
    leftMs -= waitMs;
    const path = route + query({ wait: duration(waitMs) });
    const answer = await api.answer({ method: "POST", path, body, waitMs, signal: options.signal });
    if (answer.isSuccess && answer.status !== TAKEN) return answer.json<{ reply: Reply }>().reply;

    const error = whyNoReply(answer, id);
    const mayStillCome = error instanceof RequestPendingError || error instanceof RequestNotTakenError;
    if (!mayStillCome || leftMs === 0) throw error;
  }
}

function whyNoReply(answer: Answer, id: string): Error {
  if (answer.status === TAKEN) {
    const remedy = `to wait on, ask again with the id \`${id}\``;
    return new RequestPendingError(`the instance took the request, and has not yet answered; ${remedy}`, id);
  }
  const problem = answer.typedProblem();
  if (!problem) return answer.error();
  switch (problem.type) {
    case NOT_TAKEN:
      return new RequestNotTakenError("nothing took the request in time; it will never apply", id);
    case UNANSWERED:
      return new RequestUnansweredError("the instance took the request, and ended without answering", id);
    default:
      return new RequestRefusedError(problem, id);
  }
}
