import { publish } from "windlass:activity/progress@0.1.0";
import { refuseInWorkflow } from "./ambient.ts";
import { stringify } from "./exact-json.ts";

/** Adds a value, such as a model's token, to the instance's stream. */
export function progress(value: unknown): void {
  refuseInWorkflow("`progress`", "use an activity, or `flow.query`");
  publish(stringify(value));
}
