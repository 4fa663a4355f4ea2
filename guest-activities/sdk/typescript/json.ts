/** JSON that keeps 64-bit integers exact. */

/** The source text access of ES2026, which TypeScript's library does not declare yet. */
const exact = JSON as unknown as {
  parse(text: string, reviver: (key: string, value: unknown, context: { source: string }) => unknown): unknown;
  rawJSON(text: string): unknown;
};

/** Like `JSON.parse`, but an integer that a number cannot hold exactly becomes a BigInt. */
export function parse(text: string): unknown {
  // A reviver is slow, and an integer of under 16 digits needs none.
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return exact.parse(text, (_key, value, { source }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value,
  );
}

/** Like `JSON.stringify`, but it writes BigInts and bytes, and throws for what would silently lose its value. */
export function stringify(value: unknown): string {
  return JSON.stringify(value ?? null, (key, each: unknown) => {
    if (typeof each === "bigint") return exact.rawJSON(each.toString());
    if (each instanceof Uint8Array) {
      return { base64: btoa(Array.from(each, (byte) => String.fromCharCode(byte)).join("")) };
    }
    const lost = lostAs(each);
    if (lost) throw new TypeError(`JSON cannot hold ${lost}${key && ` (in \`${key}\`)`}`);
    return each;
  });
}

function lostAs(value: unknown): string | undefined {
  if (typeof value === "number") return Number.isFinite(value) ? undefined : String(value);
  if (typeof value === "string") return value.isWellFormed() ? undefined : "half of a surrogate pair";
  if (typeof value === "function") return "a function";
  if (value instanceof Map || value instanceof Set || value instanceof Promise) return `a ${value.constructor.name}`;
  return undefined;
}
