/** Declaring workflows. */

import { stringify } from "../exact-json.ts";
import { declareWants } from "../wanted.ts";
import { Body, type Code } from "./body.ts";
import { checkKeys, durationOf } from "./options.ts";
import { watchPromises } from "./promises.ts";
import { warmUp } from "./warm-up.ts";

/** A workflow's function, with what the host should know about it. */
export interface WorkflowDeclaration {
  run: Code;
  description?: string;
  /** A semantic version; 1.0.0 by default. */
  version?: string;
  /** A JSON Schema that the host checks before each start. */
  inputSchema?: object;
  /** The secrets that its `flow.http` sends. */
  secrets?: string[];
  /** As in the workflow language, such as `{ cron: "30 2 * * *" }`. */
  schedule?: object;
  /** For the whole workflow: seconds, or ISO 8601. */
  timeout?: number | string;
  /** This and those below are as in the workflow language's `document.metadata`. */
  queue?: { key: string; concurrency?: number };
  labels?: Record<string, string>;
  onFault?: string;
  timezone?: string;
  overlap?: "wait" | "skip" | "allow";
  hideData?: boolean;
}

/** The WIT interface `windlass:activity/workflow`. */
export interface Workflows {
  describe(): string[];
  round(news: string): Promise<string>;
  /** For the build, as is `warmUp`. */
  declareWants(): void;
  warmUp(): Promise<void>;
}

const KEYS =
  "run description version inputSchema secrets schedule timeout queue labels onFault timezone overlap hideData";

/** The functions that this component offers as workflows, by which its workflows may name them. */
export const workflowNames = new Map<Code, string>();

/** Makes the component's export, which must be named `workflow`. Each key gives a workflow `COMPONENT.KEY`. */
export function workflows(functions: Record<string, Code | WorkflowDeclaration>): Workflows {
  const declarations = new Map<string, WorkflowDeclaration>();
  for (const [name, each] of Object.entries(functions)) {
    const declaration = typeof each === "function" ? { run: each } : each;
    checkKeys(`the workflow \`${name}\``, declaration, KEYS.split(" "));
    if (typeof declaration.run !== "function") throw new TypeError(`the workflow \`${name}\` has no function \`run\``);
    declarations.set(name, declaration);
    workflowNames.set(declaration.run, name);
  }
  watchPromises();
  // Made here, so that it is in the snapshot.
  const body = new Body(declarations);
  return {
    describe: () => Array.from(declarations, ([name, declaration]) => description(name, declaration)),
    declareWants,
    warmUp,
    round: (news) => body.round(news),
  };
}

function description(name: string, { inputSchema, timeout, ...settings }: WorkflowDeclaration): string {
  const duration = typeof timeout === "number" ? durationOf(timeout) : timeout;
  return stringify({ name, ...settings, run: undefined, input: inputSchema, timeout: duration });
}
