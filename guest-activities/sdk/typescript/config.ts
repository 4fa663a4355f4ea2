/** Settings and secrets granted to this component. */

import * as host from "windlass:activity/config@0.1.0";
import { refuseInWorkflow } from "./ambient.ts";
import { Failure, payloadOf } from "./failure.ts";

/** A setting, if it was given. */
export function get(key: string): string | undefined {
  return host.get(key);
}

/** A setting that must be there. */
export function required(key: string): string {
  const value = get(key);
  if (value === undefined) throw Failure.configuration(`this component's \`config\` has no key \`${key}\``);
  return value;
}

/** The value of a granted secret that is marked `reveal`. Any other throws an authorization failure. */
export function secret(name: string): string {
  refuseInWorkflow("secrets", "use an activity, or the `secretHeaders` of `flow.http`");
  try {
    return host.secret(name);
  } catch (thrown) {
    throw Failure.authorization(payloadOf(thrown) as string);
  }
}
