/** Events, and the requests that carry them. */

import { randomUUID } from "node:crypto";

import { stringify } from "../json/stringify.js";
import { checkOptions, checkText } from "../options.js";
import type { Receipt } from "../views.js";
import type { Abortable, Api } from "./api.js";

const DEFAULT_SOURCE = "/windlass/node";

/** A CloudEvent. The same `source` and `id` again is a duplicate. */
export interface WorkflowEvent {
  type: string;
  data?: unknown;
  /** By default, a fresh one. */
  id?: string;
  source?: string;
  subject?: string;
  traceparent?: string;
  [attribute: string]: unknown;
}

/** Gives it its id before the first try, so that every try is the same event. */
export function complete(event: WorkflowEvent): { id: string; body: string } {
  checkText("an event's `type`", event?.type);
  const id = event.id ?? randomUUID();
  const source = event.source ?? DEFAULT_SOURCE;
  return { id, body: stringify({ specversion: "1.0", ...event, id, source }) };
}

export async function deliver(api: Api, path: string, event: WorkflowEvent, options: Abortable): Promise<Receipt> {
  checkOptions(options, ["signal"]);
  return api.json({ method: "POST", path, body: complete(event).body, signal: options.signal });
}
