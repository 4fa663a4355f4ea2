/** Gives the engine's console placeholders, the levels `debug` and `error`, and errors that can be read. */

import { replaceBuiltIn } from "./built-ins.ts";
import { stringify } from "./exact-json.ts";
import { isError } from "./failure.ts";
import * as log from "./log.ts";

const PLACEHOLDER = /%[sdifoOjc%]/g;

function isStructure(value: unknown): boolean {
  return typeof value === "object" && !isError(value);
}

function textOf(value: unknown): string {
  return isStructure(value) ? stringify(value) : String(value);
}

function filling(placeholder: string, value: unknown): string {
  if (placeholder === "%c") return "";
  if (placeholder === "%j") return stringify(value);
  if (placeholder === "%i" && typeof value !== "bigint") return String(parseInt(String(value)));
  return textOf(value);
}

/** Puts values in place of the first one's placeholders. */
function filled(values: unknown[]): unknown[] {
  const [format, ...rest] = values;
  if (typeof format !== "string" || rest.length === 0) return values;
  const text = format.replace(PLACEHOLDER, (placeholder) => {
    if (placeholder === "%%") return "%";
    return rest.length > 0 ? filling(placeholder, rest.shift()) : placeholder;
  });
  return [text, ...rest];
}

/** The engine's methods have only standard output and error, so another level needs `write`. */
function mend(name: string, write?: (line: string) => void): void {
  replaceBuiltIn(console, name, (original) => (...values) => {
    // A call of the host would trap during the build.
    const canWrite = write && !("windlass$isBuilding" in globalThis);
    try {
      if (canWrite) write(filled(values).map(textOf).join(" "));
      else original(...filled(values));
    } catch {
      // The engine can show what JSON cannot, such as a Map or a cycle.
      original(...values);
    }
  });
}

mend("debug", log.debug);
mend("log");
mend("info");
mend("warn");
mend("error", log.error);

// The engine's console shows an error by this method, also inside another value.
Object.defineProperty(Error.prototype, "toSource", {
  value(this: Error) {
    return String(this);
  },
  configurable: true,
  writable: true,
});
