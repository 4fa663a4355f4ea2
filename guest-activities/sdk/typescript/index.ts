/**
 * Write activities for windlass as plain functions, sync or async.
 *
 *     export const activity = activities({ greet });
 */

export { activities, type Declaration } from "./activities.ts";
export * as config from "./config.ts";
export * as context from "./context.ts";
export { Failure, type FailureOptions } from "./failure.ts";
export * as http from "./http.ts";
export * as json from "./json.ts";
export * as log from "./log.ts";
export * as sql from "./sql.ts";
