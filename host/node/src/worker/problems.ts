/** What an activity throws, as the `error` of a report. */

import { inspect, types } from "node:util";

import type { Issue } from "../activity.js";
import { Failure } from "../failure.js";
import { pointer } from "../json/stringify.js";

/** Two such texts fit the host's limit for an error, however they are escaped. */
const LONGEST_TEXT = 64_000;
const ISSUES_SHOWN = 10;

export interface ReportedError {
  detail: string;
  type?: string;
  status?: number;
  permanent?: boolean;
  retryAfterMs?: number;
  traceback?: string;
  outcome?: "unknown";
}

export function shortened(text: string, longest = LONGEST_TEXT): string {
  return text.length > longest ? `${text.slice(0, longest)}…` : text;
}

export function misfit(issues: readonly Issue[]): Failure {
  const reasons = issues.slice(0, ISSUES_SHOWN).map(({ message, path = [] }) => {
    const keys = Array.from(path, (step) => (typeof step === "object" ? step.key : step));
    return keys.length > 0 ? `at \`${pointer(keys)}\`: ${message}` : message;
  });
  if (issues.length > ISSUES_SHOWN) reasons.push(`and ${issues.length - ISSUES_SHOWN} more`);
  return Failure.validation(`the input does not fit: ${reasons.join("; ")}`);
}

/** Anything can be thrown, also what throws when it is looked at. */
export function reportOf(thrown: unknown): ReportedError {
  try {
    return examine(thrown);
  } catch {
    return { detail: "the activity threw something that cannot be described" };
  }
}

function examine(thrown: unknown): ReportedError {
  const failure = failureWithin(thrown) ?? new Failure(describe(thrown));
  const retryAfterMs = Math.min(Math.ceil(failure.retryAfterMs ?? 0), Number.MAX_SAFE_INTEGER);
  return {
    detail: shortened(detail(thrown, failure)),
    type: String(failure.type),
    status: failure.status,
    permanent: Boolean(failure.permanent),
    retryAfterMs: retryAfterMs > 0 ? retryAfterMs : undefined,
    traceback: isError(thrown) ? shortened(traceback(thrown)) : undefined,
  };
}

/** Libraries wrap what a callback throws, as their error's `cause` or another member. */
function failureWithin(thrown: unknown): Failure | undefined {
  const found = new Set([thrown]);
  for (const each of found) {
    if (each instanceof Failure) return each;
    if (!isError(each)) continue;
    for (const { value } of Object.values(Object.getOwnPropertyDescriptors(each))) found.add(value);
  }
  return undefined;
}

function detail(thrown: unknown, failure: Failure): string {
  if (thrown === failure) return failure.message;
  const outer = describe(thrown);
  return outer.includes(failure.message) ? outer : `${outer}: ${failure.message}`;
}

function isError(thrown: unknown): thrown is Error {
  return thrown instanceof Error || types.isNativeError(thrown);
}

function describe(thrown: unknown): string {
  return isError(thrown) || typeof thrown === "string" ? String(thrown) : inspect(thrown, { depth: 0 });
}

/** Only stacks. An error's other members may hold a request with its credentials. */
function traceback(error: Error): string {
  const chain = new Set<Error>();
  for (let link: unknown = error; isError(link) && !chain.has(link); link = link.cause) chain.add(link);
  return Array.from(chain, (link) => link.stack ?? String(link)).join("\nCaused by: ");
}
