// Types for the console's JSDoc. They are here because everything in its own folder goes into the binary.

type Child = Node | string | number | false | null | undefined | Child[];
type Query = Record<string, string | number | boolean | null | undefined>;

/** What a page is given. `signal` aborts when the user leaves it. */
interface Page {
  root: HTMLElement;
  access: Api.Access;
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
  }

  interface Instance extends Summary {
    input: unknown;
    output: unknown;
    error: Problem | null;
    waitingFor: ActiveTask[];
    resumable: boolean;
  }

  interface InstancePage {
    instances: Summary[];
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
  }

  interface Problem {
    type?: string;
    status?: number;
    title?: string;
    detail?: string;
    instance?: string;
    traceback?: string;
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
    deployedAt: string;
    title: string | null;
    summary: string | null;
    inputSchema: unknown;
    schedule: object | null;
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
    interface: { functions: Function[]; imports: string[] };
  }

  interface Host {
    id: string;
    epoch: number;
    startedAt: string;
    leaseUntil: string;
    loaded: number;
    live: boolean;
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
    gates: Gate[];
    counters: Record<"calls" | "failedCalls" | "callMicroseconds" | "retries" | "saves" | "takeovers", number>;
  }
}
