/** Paths and queries, in which ids and names stay text. */

import { checkText } from "../options.js";

type Parameter = string | number | boolean | Date | undefined;

export function segment(subject: string, text: string): string {
  // A proxy would resolve these, and so ask for another route.
  if (text === "." || text === "..") throw new TypeError(`${subject} cannot be \`${text}\`, which no URL can hold`);
  return encodeURIComponent(checkText(subject, text));
}

/** With its `?`. A list repeats its name, and what is undefined is left out. */
export function query(parameters: Record<string, Parameter | Parameter[]>): string {
  let text = "";
  for (const [name, given] of Object.entries(parameters)) {
    for (const value of Array.isArray(given) ? given : [given]) {
      if (value === undefined) continue;
      const written = value instanceof Date ? value.toISOString() : String(value);
      checkText(`\`${name}\``, written);
      text += `${text ? "&" : "?"}${name}=${encodeURIComponent(written)}`;
    }
  }
  return text;
}

export function duration(ms: number): string {
  return `${Math.ceil(ms)}ms`;
}
