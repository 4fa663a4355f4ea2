/** Functions of the application that embeds the host. */

import * as wit from "windlass:activity/host@0.1.0";
import { refuseInWorkflow } from "./ambient.ts";
import { parse, stringify } from "./exact-json.ts";
import { Failure, payloadOf } from "./failure.ts";

/** Calls a function that was granted to this component, and throws its failure. It needs no `await`. */
export function call<Output = unknown>(name: string, input?: unknown): Output {
  refuseInWorkflow("host functions");
  const text = stringify(input);
  try {
    return parse(wit.call(name, text)) as Output;
  } catch (thrown) {
    const { type, detail, status, permanent, retryAfterMs } = payloadOf(thrown) as wit.Failure;
    const waitMs = retryAfterMs === undefined ? undefined : Number(retryAfterMs);
    throw new Failure(detail, { type, status, permanent, retryAfterMs: waitMs });
  }
}
