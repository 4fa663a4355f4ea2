/** Which call this is. */

import * as host from "windlass:activity/context@0.1.0";
import { refuseInWorkflow } from "./ambient.ts";

export type Call = host.Call;

/** The tenant, workflow, instance, task, attempt and idempotency key of this call. */
export function current(): Call {
  refuseInWorkflow("`context`", "read `flow.id`, or use an activity, through `flow.call`");
  return host.current();
}
