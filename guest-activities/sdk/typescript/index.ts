/**
 * Write activities and workflows for windlass as plain functions.
 *
 *     export const activity = activities({ greet });
 *     export const workflow = workflows({ welcome });
 */

export { activities, type Declaration } from "./activities.ts";
export * as config from "./config.ts";
export * as context from "./context.ts";
export { Failure, type FailureOptions, type Problem } from "./failure.ts";
export * as host from "./host.ts";
export * as http from "./http.ts";
export * as json from "./json.ts";
export * as log from "./log.ts";
export { progress } from "./progress.ts";
export * as sql from "./sql.ts";
export * as wants from "./wants.ts";
export { Timeout } from "./workflow/errors.ts";
export type { FlowEvent } from "./workflow/events.ts";
export { flow, type HttpReply, type Link } from "./workflow/flow.ts";
export type { CallOptions, HttpOptions, LinkOptions, ListenOptions, Retry, StepOptions } from "./workflow/options.ts";
export { type WorkflowDeclaration, workflows } from "./workflow/workflows.ts";
