/** Queries, forms and multipart bodies. */

import { bytesOf, joined } from "./bytes.ts";
import { Failure } from "./failure.ts";
import { digitsOf } from "./exact-json.ts";

export const URLENCODED = "application/x-www-form-urlencoded";
export const MULTIPART = "multipart/form-data";

/** A file in a multipart body. */
export interface Upload {
  name: string;
  content: Uint8Array | string;
  /** By default, `application/octet-stream`. */
  contentType?: string;
}

export type Uploads = Record<string, Upload | Upload[] | undefined>;

type Field = [name: string, value: string | Uint8Array];

/** Flattens an object: `tag=a&tag=b`, `metadata[order]=7`, `items[0][price]=5`. */
export function fields(values: unknown): Field[] {
  if (values instanceof URLSearchParams) return Array.from(values);
  if (!isNested(values) || Array.isArray(values)) {
    throw Failure.validation("the fields of a query or form must be an object");
  }
  return members(values, "a query or form").flatMap(([name, value]) => {
    const repeats = Array.isArray(value) && !value.some((item) => isNested(simplified(item)));
    return repeats ? members(value, name).flatMap(([, item]) => flatten(name, item)) : flatten(name, value);
  });
}

export function urlencoded(pairs: Field[]): string {
  return pairs.map(([name, value]) => `${escaped(name)}=${escaped(value)}`).join("&");
}

/** The content type names the boundary. */
export function multipart(pairs: Field[], uploads: Uploads): { contentType: string; body: Uint8Array } {
  const boundary = crypto.randomUUID();
  const parts = [
    ...pairs.map(([name, content]) => part(name, typeof content === "string" ? content : { name, content })),
    ...Object.entries(uploads).flatMap(([name, each]) => [each ?? []].flat().map((upload) => part(name, upload))),
  ];
  const chunks = parts.flatMap((pieces) => [utf8(`--${boundary}\r\n`), ...pieces, utf8("\r\n")]);
  return { contentType: `${MULTIPART}; boundary=${boundary}`, body: joined([...chunks, utf8(`--${boundary}--\r\n`)]) };
}

function part(field: string, value: string | Upload): Uint8Array[] {
  const disposition = `Content-Disposition: form-data; name=${quoted(field)}`;
  if (typeof value === "string") return [utf8(`${disposition}\r\n\r\n${value}`)];
  const { name, contentType = "application/octet-stream" } = value;
  const content = bytesOf(value.content);
  if (typeof name !== "string" || !content) {
    throw Failure.validation(`file \`${field}\` needs a \`name\`, and text or bytes as its \`content\``);
  }
  if (/[^ -~]/.test(contentType)) throw Failure.validation(`the content type of file \`${field}\` is malformed`);
  return [utf8(`${disposition}; filename=${quoted(name)}\r\nContent-Type: ${contentType}\r\n\r\n`), content];
}

/** As browsers do, so that a name cannot end its quotes or its header. */
function quoted(name: string): string {
  return `"${name.replace(/["\r\n]/g, encodeURIComponent)}"`;
}

function utf8(text: string): Uint8Array {
  return new TextEncoder().encode(text);
}

function escaped(value: string | Uint8Array): string {
  if (typeof value === "string") return encodeURIComponent(value.toWellFormed());
  return Array.from(value, (byte) => `%${byte.toString(16).toUpperCase().padStart(2, "0")}`).join("");
}

/** Bytes, or what `toJSON` makes of a Date, a URL or a decimal. */
function simplified(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  return bytesOf(value) ?? (value as { toJSON?: () => unknown }).toJSON?.() ?? value;
}

function isNested(value: unknown): value is object {
  return typeof value === "object" && value !== null && !(value instanceof Uint8Array);
}

function members(holder: object, place: string): [string, unknown][] {
  const kind = Object.prototype.toString.call(holder).slice("[object ".length, -1);
  if (kind !== "Object" && kind !== "Array") throw Failure.validation(`cannot send a ${kind} as ${place}`);
  return Object.entries(holder).map(([key, value]) => [key, digitsOf(holder, key) ?? value]);
}

function flatten(name: string, given: unknown): Field[] {
  const value = simplified(given);
  if (value === null || value === undefined) return [];
  if (value instanceof Uint8Array || typeof value === "string") return [[name, value]];
  if (typeof value === "number" || typeof value === "bigint" || typeof value === "boolean") {
    return [[name, String(value)]];
  }
  if (!isNested(value)) throw Failure.validation(`cannot send a ${typeof value} as field \`${name}\``);
  return members(value, `field \`${name}\``).flatMap(([key, member]) => flatten(`${name}[${key}]`, member));
}
