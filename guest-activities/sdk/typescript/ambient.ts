/** Whether the code that runs now is a workflow's. This is all that a component of activities has of workflows. */

import type { Scope } from "./workflow/scope.ts";

export const ambient: { scope: Scope | undefined } = { scope: undefined };

/** Throws in a workflow, whose code has no grants. That is a bug in it, which suspends the instance. */
export function refuseInWorkflow(what: string, remedy = "use an activity, through `flow.call`"): void {
  if (ambient.scope) throw new TypeError(`a workflow's own code cannot use ${what}; ${remedy}`);
}

export function refuseHttpInWorkflow(): void {
  refuseInWorkflow("HTTP", "use an activity, or `flow.http`");
}
