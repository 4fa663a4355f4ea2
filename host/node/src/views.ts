/** What the host tells. `/v1/openapi.json` describes each member. Times are RFC 3339 text. */

export type Status = "pending" | "running" | "waiting" | "suspended" | "completed" | "faulted" | "cancelled";

/** An error as RFC 9457 has it. */
export interface Problem {
  type: string;
  status: number;
  title?: string;
  detail?: string;
  /** The path of the task that failed. */
  instance?: string;
  [member: string]: unknown;
}

/** One reason why a file or a setting is refused. */
export interface Diagnostic {
  message: string;
  file: string | null;
  position: { line: number; column: number } | null;
  help: string | null;
}

/** An instance as a list has it. */
export interface InstanceSummary {
  id: string;
  status: Status;
  namespace: string;
  workflow: string;
  version: string;
  /** The path of the task that it waits or stopped at. */
  task: string | null;
  errorType: string | null;
  parent: string | null;
  ownerId: string | null;
  ownedUntil: string | null;
  createdAt: string;
  updatedAt: string;
  wakeAt: string | null;
  hasMail: boolean;
  /** Why a host cannot run it. */
  blocked: string | null;
  historyLength: number;
  resumable: boolean;
  labels: Record<string, string | string[]>;
  run: number;
  previousRun: string | null;
}

/** An instance as of its last save. */
export interface InstanceView<Output = unknown> extends InstanceSummary {
  input: unknown;
  /** Null until it has completed. */
  output: Output | null;
  error: Problem | null;
  waitingFor: ActiveTask[];
  context: unknown;
  queries: string[];
  windingUp: boolean;
  rerunOf: string | null;
  reruns: string[];
  outdated: boolean;
  deployment: string;
  components: string;
}

export interface ActiveTask {
  task: string;
  activity: string;
  activation: number;
  since: string;
  waitsFor: string;
  until: string | null;
  attempt: number | null;
  child: string | null;
  events: string[];
  needs: object[];
  input: unknown;
}

export interface HistoryEntry {
  at: string;
  event: string;
  task: string | null;
  activity: string | null;
  data: unknown;
  input?: unknown;
  context?: unknown;
  by?: string;
  activation: number | null;
  parent: number | null;
  index: number | null;
  attempt: number | null;
}

/** The answer to an event, which is then durable. */
export interface Receipt {
  id: string;
  /** The host had it already, perhaps from a try whose answer was lost. */
  duplicate: boolean;
  recipients: number;
  /** After `sendOrStart`: whether this event started the instance. */
  started?: boolean;
}
