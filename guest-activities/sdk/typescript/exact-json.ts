/** JSON that keeps what JavaScript would change in passing it on: long numbers, and the order of keys such as "7". */

import { isError } from "./failure.ts";

/** The source text access of ES2026, which TypeScript's library does not declare yet. */
const exact = JSON as unknown as {
  parse(
    text: string,
    reviver: (this: Members, key: string, value: unknown, context: { source: string }) => unknown,
  ): unknown;
  rawJSON(text: string): unknown;
};

type Members = Record<string, unknown>;

/** For the objects and arrays that need it: the digits of members, and the order of keys, as they were written. */
const digitsByKey = new WeakMap<object, Map<string, string>>();
const keyOrders = new WeakMap<object, string[]>();

/** A double gives any other number back as it was. */
const LONG_NUMBER = /\d(?:[\d.]{15}|[eE][+-]?\d{3})/;
const INDEX_KEY = /"\d+"\s*:/;
const STRING_OR_KEY = /"([^"\\]*(?:\\.[^"\\]*)*)"(\s*:)?/g;
/** Put before each key while it is parsed, so that none looks like an index. */
const KEY_PREFIX = "_";

/** Like `JSON.parse`, but an integer that a number cannot hold exactly becomes a BigInt. */
export function parse(text: string): unknown {
  const plain: unknown = JSON.parse(text);
  const hasIndexKeys = INDEX_KEY.test(text);
  // A reviver is slow, and most text needs none.
  if (!hasIndexKeys && !LONG_NUMBER.test(text)) return plain;

  const prefixed = (whole: string, key: string, colon?: string) => (colon ? `"${KEY_PREFIX}${key}":` : whole);
  return exact.parse(hasIndexKeys ? text.replace(STRING_OR_KEY, prefixed) : text, function (key, value, { source }) {
    if (typeof value === "number") return number(this, key, value, source);
    return hasIndexKeys && isObject(value) ? withoutPrefixes(value) : value;
  });
}

function number(holder: Members, key: string, value: number, source: string): number | bigint {
  if (/^-?\d+$/.test(source)) return Number.isSafeInteger(value) ? value : BigInt(source);
  if (significant(String(value)) !== significant(source)) {
    digitsByKey.set(holder, (digitsByKey.get(holder) ?? new Map<string, string>()).set(key, source));
  }
  return value;
}

function significant(digits: string): string {
  return digits.replace(/e.*|[-.]/gi, "").replace(/^0+|0+$/g, "");
}

function withoutPrefixes(prefixed: Members): Members {
  const unprefixed = <T>([key, value]: [string, T]): [string, T] => [key.slice(KEY_PREFIX.length), value];
  const entries = Object.entries(prefixed).map(unprefixed);
  const members: Members = Object.fromEntries(entries);
  const order = entries.map(([key]) => key);
  if (Object.keys(members).some((key, at) => key !== order[at])) keyOrders.set(members, order);
  const digits = digitsByKey.get(prefixed);
  if (digits) digitsByKey.set(members, new Map(Array.from(digits, unprefixed)));
  return members;
}

/** Lets a copy such as `{ ...original, more }` be written as the original was. */
export function writeLike(original: unknown, copy: unknown): void {
  if (!isObject(original) || !isObject(copy) || digitsByKey.has(copy) || keyOrders.has(copy)) return;
  const digits = digitsByKey.get(original);
  if (digits) digitsByKey.set(copy, digits);
  const order = keyOrders.get(original);
  if (order) keyOrders.set(copy, order);
}

function isObject(value: unknown): value is Members {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The digits that `parse` read for a member, if a number cannot hold them and the member has not changed. */
export function digitsOf(holder: object, key: string): string | undefined {
  const digits = digitsByKey.get(holder)?.get(key);
  return digits !== undefined && Number(digits) === (holder as Members)[key] ? digits : undefined;
}

/** Like `JSON.stringify`, but it writes BigInts, bytes and errors, and throws for what would lose its value. */
export function stringify(value: unknown): string {
  const needsNoCare = typeof value === "string" || Number.isFinite(value);
  const text = needsNoCare ? JSON.stringify(value) : JSON.stringify(value ?? null, replacer);
  // Only a lone surrogate is written as such an escape. UTF-8 cannot hold one.
  return text.includes("\\ud") ? text.replace(/(\\\\)|\\ud[0-9a-f]{3}/g, (_, kept?: string) => kept ?? "\ufffd") : text;
}

/** It runs for each value, so the common kinds take as few calls as can be. */
function replacer(this: Members, key: string, value: unknown): unknown {
  if (typeof value === "string" || typeof value === "boolean" || value === undefined) return value;
  if (typeof value === "number") {
    const digits = digitsOf(this, key);
    if (digits) return exact.rawJSON(digits);
    return Number.isFinite(value) ? value : refuse(String(value), key);
  }
  if (typeof value === "bigint") return exact.rawJSON(value.toString());
  if (typeof value !== "object") return refuse(`a ${typeof value}`, key);
  // The `toJSON` of an invalid date gives null.
  if (value === null) return this[key] instanceof Date ? refuse("an invalid Date", key) : null;
  if (Array.isArray(value)) return value;
  if (Object.getPrototypeOf(value) !== Object.prototype) {
    if (value instanceof Uint8Array) return { base64: base64Of(value) };
    if (isError(value)) return { ...value, name: value.name, message: value.message };
    if (hidesContent(value)) return refuse(kindOf(value), key);
  }
  const order = keyOrders.get(value);
  return order ? inOrder(value as Members, order) : value;
}

function refuse(what: string, key: string): never {
  throw new TypeError(`JSON cannot hold ${what}${key && ` (in \`${key}\`)`}`);
}

function base64Of(bytes: Uint8Array): string {
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

/** Only a proxy can list index keys out of their numeric order. */
function inOrder(members: Members, order: string[]): Members {
  const remaining = order.filter((key) => Object.hasOwn(members, key));
  const proxy = new Proxy(members, { ownKeys: () => Array.from(new Set([...remaining, ...Reflect.ownKeys(members)])) });
  writeLike(members, proxy);
  return proxy;
}

/** Whether it is of a kind, such as a Map, Blob or generator, whose content is not in its members. */
function hidesContent(instance: object): boolean {
  if (instance instanceof Map || instance instanceof Set || instance instanceof Promise) return true;
  const isListOfMembers = "length" in instance;
  if (isListOfMembers || Object.keys(instance).length > 0) return false;
  return instance instanceof RegExp || Symbol.toStringTag in instance || Symbol.iterator in instance;
}

function kindOf(instance: object): string {
  const kind = (instance as { [Symbol.toStringTag]?: string })[Symbol.toStringTag] ?? instance.constructor.name;
  return `${/^[AEIO]/.test(kind) ? "an" : "a"} ${kind}`;
}
