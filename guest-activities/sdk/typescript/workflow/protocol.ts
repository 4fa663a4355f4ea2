/** What a body and the host tell each other. */

import type { Problem } from "../failure.ts";
import type { CloudEvent } from "./events.ts";

export type StepNews =
  | { is: "done"; step: number; output: unknown }
  | { is: "failed"; step: number; error: Problem }
  | { is: "cancelled"; step: number };

export type News =
  | StepNews
  | { is: "start"; component: string; workflow: string; id: string; input: unknown; unread?: CloudEvent[] }
  | { is: "run"; stretch: number; attempt: number; input: unknown }
  | { is: "cancel"; stretch: number }
  | { is: "long" };

export type StepKind =
  | "call"
  | "http"
  | "sleep"
  | "listen"
  | "emit"
  | "reply"
  | "callback"
  | "child"
  | "spawn"
  | "block"
  | "compensation"
  | "save";

/** The number of the stretch that is the workflow's function. */
export const MAIN = 0;
