/** Writes JSON, and refuses what `JSON.stringify` would silently lose. */

import { types } from "node:util";

import { forms } from "./forms.js";

/** The host's limit, which also ends a cycle. */
const DEEPEST = 100;
const KEYS_SHOWN = 8;
const NEEDS_ESCAPES = /["\\\u0000-\u001f\ud800-\udfff]/;

/** Node 20 lacks this. */
const { isRawJSON } = JSON as { isRawJSON?: (value: unknown) => value is { rawJSON: string } };

type Path = (string | number)[];

/** Like `JSON.stringify`, but it writes a `bigint` and bytes, and throws a `TypeError` for what has no JSON form. */
export function stringify(value: unknown): string {
  return write(value, []);
}

/** A place within a value, as a JSON pointer. */
export function pointer(path: readonly PropertyKey[]): string {
  return path.map((key) => `/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

function write(value: unknown, path: Path): string {
  switch (typeof value) {
    case "string":
      return quote(value);
    case "number":
      if (!Number.isFinite(value)) throw refusal(String(value), path);
      // Written out, such a number would be padded with zeros, and read as another integer.
      return Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : String(value);
    case "bigint":
    case "boolean":
      return String(value);
    case "undefined":
      return "null";
    case "object":
      return value === null ? "null" : writeObject(value, path);
    default:
      throw refusal(`a ${typeof value}`, path);
  }
}

/** UTF-8 cannot hold half a surrogate pair. */
function quote(text: string): string {
  return NEEDS_ESCAPES.test(text) ? JSON.stringify(text.toWellFormed()) : `"${text}"`;
}

function writeObject(value: object, path: Path): string {
  if (value instanceof Uint8Array) return `{"base64":"${Buffer.from(value).toString("base64")}"}`;
  if (isRawJSON?.(value)) return value.rawJSON;
  if (!("toJSON" in value) || typeof value.toJSON !== "function") return writeContainer(value, path);

  if (value instanceof Date && Number.isNaN(value.getTime())) throw refusal("an invalid date", path);
  const replacement = (value as { toJSON(): unknown }).toJSON();
  const isContainer = typeof replacement === "object" && replacement !== null;
  return isContainer ? writeContainer(replacement, path) : write(replacement, path);
}

function writeContainer(value: object, path: Path): string {
  if (path.length >= DEEPEST) throw refusal(`a cycle, or more than ${DEEPEST} levels`, path);
  if (Array.isArray(value)) return writeItems(value, path);
  if (Object.getPrototypeOf(value) !== Object.prototype) {
    if (types.isBoxedPrimitive(value)) return write(value.valueOf(), path);
    if (hidesItsContent(value)) throw refusal(`an object of the kind ${kindOf(value)}`, path);
  }
  return writeMembers(value as Record<string, unknown>, path);
}

/** Such as a Map, a generator, a promise or an error. */
function hidesItsContent(value: object): boolean {
  const isSequence = Symbol.iterator in value || Symbol.asyncIterator in value;
  return isSequence || kindOf(value) !== "Object";
}

function kindOf(value: object): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

function writeItems(items: unknown[], path: Path): string {
  const digits = forms.get(items)?.digits;
  let text = "[";
  for (let index = 0; index < items.length; index++) {
    if (index > 0) text += ",";
    text += writeMember(items[index], index, digits?.get(String(index)), path);
  }
  return text + "]";
}

function writeMembers(members: Record<string, unknown>, path: Path): string {
  const form = forms.get(members);
  const remaining = form?.order?.filter((key) => Object.hasOwn(members, key));
  const keys = remaining ? new Set([...remaining, ...Object.keys(members)]) : Object.keys(members);
  let text = "{";
  for (const key of keys) {
    const member = members[key];
    if (member === undefined) continue;
    if (text.length > 1) text += ",";
    text += `${quote(key)}:${writeMember(member, key, form?.digits?.get(key), path)}`;
  }
  return text + "}";
}

function writeMember(member: unknown, key: string | number, digits: string | undefined, path: Path): string {
  if (digits !== undefined && Number(digits) === member) return digits;
  path.push(key);
  const text = write(member, path);
  path.pop();
  return text;
}

function refusal(what: string, path: Path): TypeError {
  const shown = pointer(path.slice(0, KEYS_SHOWN)) + (path.length > KEYS_SHOWN ? "/…" : "");
  return new TypeError(`JSON cannot hold ${what}${shown && ` (at \`${shown}\`)`}`);
}
