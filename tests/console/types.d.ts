// Types for the console's JSDoc. They are here because everything in its own folder goes into the binary.

type Child = Node | string | number | false | null | undefined | Child[];
type Query = Record<string, string | string[] | number | boolean | null | undefined>;
/** A selector, as the address and the API have it. What is not set is empty. */
type Filter = Record<"status" | "workflow" | "task" | "errorType" | "since" | "before" | "exact", string> & {
  label: string[];
};

/** What a page is given. `signal` aborts when the user leaves it. */
interface Page {
  root: HTMLElement;
  access: Api.Access;
  api: import("../../host/service/console/api/client.js").Client;
  name: string;
  query: URLSearchParams;
  signal: AbortSignal;
}

interface JSON {
  rawJSON(text: string): unknown;
  parse(text: string, reviver: (key: string, value: unknown, context: { source: string }) => unknown): any;
}

/** The parts of the HTTP API's answers that the console reads. */
declare namespace Api {
  type Status = "pending" | "running" | "waiting" | "suspended" | "faulted" | "cancelled" | "completed";

  interface Access {
    operator: boolean;
    role?: string;
    workflows?: string[] | null;
    tenant: string;
    tenants: string[];
    version: string;
    now: string;
  }

  interface Summary {
    id: string;
    status: Status;
    namespace: string;
    workflow: string;
    version: string;
    task: string | null;
    errorType: string | null;
    parent: string | null;
    ownerId: string | null;
    ownedUntil: string | null;
    createdAt: string;
    updatedAt: string;
    hasMail: boolean;
    blocked: string | null;
    historyLength: number;
    resumable: boolean;
    labels: Record<string, unknown>;
    run: number;
    previousRun: string | null;
  }

  interface Instance extends Summary {
    input: unknown;
    output: unknown;
    error: Problem | null;
    waitingFor: ActiveTask[];
    context: unknown;
    queries: string[];
    windingUp: boolean;
    rerunOf: string | null;
    reruns: string[];
    outdated: boolean;
    deployment: string;
  }

  interface RunId {
    id: string;
    createdAt: string;
  }

  /** The answer to an action. A migration has the last three in place of `skipped` and `notes`. */
  interface Affected {
    runs: RunId[];
    next: string | null;
    skipped?: { reason: string; count: number }[];
    notes?: string[];
    refused?: { reason: string; ids: string[] }[];
    current?: number;
    pending?: string[];
    deployments?: string[];
  }

  interface Letter {
    kind: string;
    at: string;
    by: string | null;
    event: { id: string; type: string } | null;
    objections: { task: string; reason: string }[];
  }

  interface Need {
    with: Record<string, unknown>;
    correlate: Record<string, { from: string; expect: unknown }>;
  }

  interface Schedule {
    workflow: string;
    id: string;
    state: "active" | "paused" | "stopped";
    schedule: object;
    timezone: string;
    nextRun: string | null;
  }

  interface Deployment {
    digest: string;
    project: string;
    deployedAt: string;
    by: string | null;
    inForce: boolean;
    rolledBack: boolean;
    workflows: string[];
    liveInstances: number;
  }

  interface Change {
    change: "added" | "changed" | "removed";
    subject: string;
    name: string;
    detail: string | null;
    liveInstances: number;
  }

  interface InstancePage {
    instances: Summary[];
    total: number;
    next: string | null;
  }

  interface ActiveTask {
    task: string;
    activity: string;
    waitsFor: string;
    until: string | null;
    attempt: number | null;
    child: string | null;
    events: string[];
    needs: Need[];
    activation: number;
    since: string;
  }

  interface Problem {
    type?: string;
    status?: number;
    title?: string;
    detail?: string;
    instance?: string;
    traceback?: string;
    child?: unknown;
  }

  interface Entry {
    at: string;
    event: string;
    task: string | null;
    activity: string | null;
    data: any;
    activation: number | null;
    parent: number | null;
    index: number | null;
    attempt: number | null;
    input?: unknown;
    context?: unknown;
    by?: string;
    /** The console adds these: its index in history, and whether its whole data has been asked for. */
    position: number;
    isWhole?: boolean;
  }

  interface Count {
    workflow: string;
    status: Status;
    task: string | null;
    errorType: string | null;
    count: number;
  }

  interface Workflow {
    namespace: string;
    name: string;
    version: string;
    latest: boolean;
    project: string;
    deployedAt: string;
    title: string | null;
    summary: string | null;
    inputSchema: unknown;
  }

  interface Throttle {
    concurrency: number | null;
    rate: string | null;
    breaker: { failures: number; pause: string } | null;
  }

  interface Function {
    name: string;
    description: string | null;
    signature: string | null;
    inputSchema: unknown;
    outputSchema: unknown;
    persistOnClose: boolean;
    unusable: string | null;
  }

  interface CodeWorkflow {
    name: string;
    description?: string | null;
    input?: unknown;
  }

  interface Component {
    name: string;
    digest: string;
    settings: {
      timeout: string;
      memory: string;
      "allow-http": string[];
      secrets: string[];
      databases: string[];
      dirs: { guest: string; write: boolean }[];
      config: Record<string, string>;
      reuse: boolean;
      throttle: Throttle;
    };
    interface: { functions: Function[]; workflows?: CodeWorkflow[]; imports: string[] };
  }

  interface Host {
    id: string;
    epoch: number;
    startedAt: string;
    leaseUntil: string;
    loaded: number;
    live: boolean;
    load: Load | null;
  }

  interface Gate extends Throttle {
    name: string;
    running: number;
    queued: number;
    breakerOpen: boolean;
  }

  interface Load {
    hostId: string;
    running: number;
    freeSandboxSlots: number;
    workers: { name: string; tenant: string; activities: string[]; capacity: number; calls: number; since: string }[];
    gates: Gate[];
    troubles: { message: string; since: string }[];
    counters: Record<
      | "instancesStarted"
      | "instancesCompleted"
      | "instancesFaulted"
      | "calls"
      | "failedCalls"
      | "callMicroseconds"
      | "retries"
      | "saves"
      | "takeovers",
      number
    >;
  }
}
