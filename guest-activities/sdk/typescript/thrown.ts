/** What the host is told about something that was thrown. */

import { stringify } from "./exact-json.ts";
import { Failure, isError } from "./failure.ts";

/** The build defines it: the pattern of the bundle's frames, and `FILE:LINE` for each line that is the project's. */
declare const windlass$lines: { frame: string; places: string } | undefined;

/** The Failure that was thrown, or that an error holds as its cause or another member, as libraries wrap them. */
export function failureWithin(thrown: unknown): Failure | undefined {
  const found = new Set([thrown]);
  for (const each of found) {
    if (each instanceof Failure) return each;
    if (!isError(each)) continue;
    for (const { value } of Object.values(Object.getOwnPropertyDescriptors(each))) found.add(value);
  }
  return undefined;
}

export function detail(thrown: unknown, failure: Failure): string {
  if (thrown === failure) return failure.message;
  const outer = describe(thrown);
  return outer.includes(failure.message) ? outer : `${outer}: ${failure.message}`;
}

export function describe(thrown: unknown): string {
  if (isError(thrown) || typeof thrown === "string") return String(thrown);
  try {
    return stringify(thrown);
  } catch {
    return "something that is not an Error was thrown";
  }
}

export function traceback(thrown: unknown): string | undefined {
  if (!isError(thrown)) return undefined;
  const chain = new Set<Error>();
  for (let link: unknown = thrown; isError(link) && !chain.has(link); link = link.cause) chain.add(link);
  const links = Array.from(chain, (link) => `${String(link)}\n${withSourceLines(link.stack ?? "")}`);
  return links.join("Caused by: ").toWellFormed();
}

function withSourceLines(stack: string): string {
  if (typeof windlass$lines === "undefined") return stack;
  const places = windlass$lines.places.split("\n");
  const placed = (frame: string, line: string) => (places[Number(line) - 1] ? `@${places[Number(line) - 1]}` : frame);
  return stack.replace(new RegExp(windlass$lines.frame, "gm"), placed);
}
