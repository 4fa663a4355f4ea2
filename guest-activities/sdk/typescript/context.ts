/** Which call this is. */

import * as host from "windlass:activity/context@0.1.0";

export type Call = host.Call;

/** The tenant, workflow, instance, task, attempt and idempotency key of this call. */
export function current(): Call {
  return host.current();
}
