/** windlass for Node applications: native activities, an embedded host and a client. */

export type { ActivityFunction, ActivityOptions, Context, Limits, Schema } from "./activity.js";
export { App, type WorkOptions } from "./app.js";
export type { Abortable } from "./client/api.js";
export type { AskOptions } from "./client/asking.js";
export { Client, type ClientOptions, type ListOptions, type StartOptions } from "./client/client.js";
export type { WorkflowEvent } from "./client/events.js";
export type {
  ActionOptions,
  HistoryOptions,
  Instance,
  MigrateOptions,
  Migration,
  RerunOptions,
  ResumeOptions,
} from "./client/instance.js";
export type { Host, HostOptions } from "./embedded/host.js";
export {
  AccessError,
  ApiError,
  CancelledError,
  ClosedError,
  ConflictError,
  FaultedError,
  HostError,
  InstanceError,
  InvalidError,
  NotFoundError,
  RequestError,
  RequestNotTakenError,
  RequestPendingError,
  RequestRefusedError,
  RequestUnansweredError,
  SuspendedError,
  UnavailableError,
  UnreachableError,
  WindlassError,
} from "./errors.js";
export { Failure, type FailureOptions } from "./failure.js";
export type { TlsOptions } from "./http/endpoint.js";
export * as json from "./json/index.js";
export type { Logger } from "./logger.js";
export type * from "./views.js";
