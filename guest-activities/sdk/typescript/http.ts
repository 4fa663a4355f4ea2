/** HTTP requests to the granted origins. They block; the global `fetch` does not. */

import { refuseHttpInWorkflow } from "./ambient.ts";
import { bytesOf, chunkBytes, free } from "./bytes.ts";
import { current } from "./context.ts";
import { Failure } from "./failure.ts";
import * as form from "./form.ts";
import { Incoming } from "./incoming.ts";
import { stringify } from "./json.ts";
import { labelled } from "./replies.ts";
import { closing } from "./resources.ts";
import { Response } from "./response.ts";
import type { Upload } from "./wasi-bodies.ts";
import { abandon, finish, type Header, type Reply, start } from "./wasi-http.ts";

export type { Upload } from "./form.ts";
export { Incoming, Response };

/** What a request may carry. */
export interface Options {
  /**
   * Added to the URL, escaped. An array of scalars repeats its name, anything deeper is written as `metadata[order]`
   * or `items[0][price]`, and null and undefined are left out.
   */
  query?: object;
  headers?: Record<string, string>;
  /** A generator is sent as it yields. Set `Content-Length` if it is known. */
  body?: string | Uint8Array | Iterable<string | Uint8Array>;
  /** A body to send as JSON. Under a form's `Content-Type` it is sent as that form. */
  json?: unknown;
  /** A body to send as a form, flattened as a query is. */
  form?: object;
  /** Files by their field's name. With them, the form is sent as multipart. */
  files?: form.Uploads;
  /** Sends the call's key as `Idempotency-Key`. */
  idempotent?: boolean;
}

/** Sends a GET request. */
export function get(url: string, options?: Options): Response {
  return request("GET", url, options);
}

/** Sends a POST request. */
export function post(url: string, options?: Options): Response {
  return request("POST", url, options);
}

/** Sends a request and reads the whole reply, whatever its status. An origin that was not granted throws. */
export function request(method: string, url: string, options: Options = {}): Response {
  return stream(method, url, options).whole();
}

/** Sends a request, and returns as soon as the reply's headers are there. */
export function stream(method: string, url: string, options: Options = {}): Incoming {
  refuseHttpInWorkflow();
  const verb = method.toUpperCase();
  try {
    return new Incoming(verb, String(url), send(verb, url, options));
  } catch (thrown) {
    throw labelled(thrown, verb, String(url));
  }
}

function send(method: string, url: string, options: Options): Reply {
  const headers = new Map<string, string>();
  if (options.idempotent) headers.set("idempotency-key", current().idempotencyKey);
  for (const [name, value] of Object.entries(options.headers ?? {})) headers.set(name.toLowerCase(), value);
  const { contentType, body } = content(options, headers.get("content-type"));
  if (contentType !== undefined) headers.set("content-type", contentType);
  const bytes = bytesOf(body);
  const chunks = bytes ? [bytes] : checkedIterable(body);
  const fields = Array.from(headers, ([name, value]): Header => [name, new TextEncoder().encode(value)]);
  const exchange = start(method, address(url, options.query), fields, bytes?.length);
  try {
    writeAll(exchange.upload, chunks);
  } catch (thrown) {
    abandon(exchange);
    throw thrown;
  }
  if (bytes && (typeof body === "string" || body !== options.body)) free(bytes);
  return finish(exchange);
}

/** An array is more likely meant as JSON. */
function checkedIterable(body: unknown): Iterable<unknown> {
  if (Symbol.iterator in Object(body) && !Array.isArray(body)) return body as Iterable<unknown>;
  throw Failure.validation("`body` must be text or bytes; pass an object as `json` or `form`");
}

function writeAll(upload: Upload, chunks: Iterable<unknown>): void {
  for (const chunk of chunks) {
    const bytes = chunkBytes(chunk);
    for (let rest = upload.write(bytes); rest.length > 0; rest = upload.write(rest)) {
      closing(upload.subscribe(), (room) => room.block());
    }
    if (typeof chunk === "string") free(bytes);
    if (!upload.isOpen) return;
  }
  upload.finish();
}

/** The body, and the content type to send given the one that the caller set. */
function content(options: Options, contentType: string | undefined): { contentType?: string; body: unknown } {
  const { json, files } = options;
  const mediaType = contentType?.split(";")[0].trim().toLowerCase();
  const isForm = options.form !== undefined || files !== undefined;
  if (isForm && (json !== undefined || options.body !== undefined)) {
    throw Failure.validation("`form` and `files` cannot go with `json` or `body`");
  }
  if (!isForm && json === undefined) return { contentType, body: options.body ?? "" };
  if (!isForm && mediaType !== form.URLENCODED && mediaType !== form.MULTIPART) {
    return { contentType: contentType ?? "application/json", body: stringify(json) };
  }
  const fields = form.fields(isForm ? (options.form ?? {}) : json);
  if (files || mediaType === form.MULTIPART) return form.multipart(fields, files ?? {});
  return { contentType: contentType ?? form.URLENCODED, body: form.urlencoded(fields) };
}

function address(text: string, query: object = {}): URL {
  if (!/^\s*https?:\/\//i.test(text)) throw Failure.validation("the URL must start with http:// or https://");
  let url: URL;
  try {
    url = new URL(text);
  } catch {
    throw Failure.validation("the URL is malformed");
  }
  url.search = [url.search.slice(1), form.urlencoded(form.fields(query))].filter(Boolean).join("&");
  return url;
}
