/** HTTP requests to the granted origins. They block until the reply is read; the global `fetch` does not. */

import { refuseHttpInWorkflow } from "./ambient.ts";
import { bytesOf, free } from "./bytes.ts";
import { current } from "./context.ts";
import { Failure } from "./failure.ts";
import * as form from "./form.ts";
import { parse, stringify } from "./json.ts";
import { labelOf, unexpectedReply } from "./replies.ts";
import { decode } from "./text.ts";
import { finish, type Header, type Reply, start } from "./wasi-http.ts";

export type { Upload } from "./form.ts";

const EXCERPT_BYTES = 500;

/** What a request may carry. */
export interface Options {
  /**
   * Added to the URL, escaped. An array of scalars repeats its name, anything deeper is written as `metadata[order]`
   * or `items[0][price]`, and null and undefined are left out.
   */
  query?: object;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  /** A body to send as JSON. Under a form's `Content-Type` it is sent as that form. */
  json?: unknown;
  /** A body to send as a form, flattened as a query is. */
  form?: object;
  /** Files by their field's name. With them, the form is sent as multipart. */
  files?: form.Uploads;
  /** Sends the call's key as `Idempotency-Key`. */
  idempotent?: boolean;
}

/** A reply, read to its end. */
export class Response {
  readonly status: number;
  /** The names are in lower case. */
  readonly headers: Record<string, string>;
  declare readonly body: Uint8Array;
  /** Text takes the place of the bytes if it can give them back, so that they can be freed. */
  #content: Uint8Array | string;
  #isBodyShared = false;
  readonly #method: string;
  readonly #url: string;

  constructor(method: string, url: string, reply: Reply) {
    this.#method = method;
    this.#url = url;
    this.status = reply.status;
    this.headers = byName(reply.headers);
    this.#content = reply.body;
    Object.defineProperty(this, "body", { enumerable: true, get: () => this.#shareBody() });
  }

  #shareBody(): Uint8Array {
    this.#isBodyShared = true;
    if (typeof this.#content === "string") this.#content = new TextEncoder().encode(this.#content);
    return this.#content;
  }

  /** The body in its declared charset, or else UTF-8, with U+FFFD for bytes that do not fit. */
  text(): string {
    if (typeof this.#content === "string") return this.#content;
    const { text, isPlainUtf8 } = decode(this.#content, this.headers["content-type"]);
    if (isPlainUtf8 && !this.#isBodyShared) {
      free(this.#content);
      this.#content = text;
    }
    return text;
  }

  /**
   * The body as JSON, with large integers as BigInts. If it is not JSON, the failure is permanent for a request that
   * has had its effect.
   */
  json<T = unknown>(): T {
    try {
      return parse(this.text()) as T;
    } catch (cause) {
      throw unexpectedReply(this.#method, this.#url, this.status, cause);
    }
  }

  /** Passes a 2xx reply on. Any other throws a communication failure that honours `Retry-After`. */
  throwForStatus(): this {
    if (this.status >= 200 && this.status < 300) return this;
    const excerpt = decode(this.body.subarray(0, EXCERPT_BYTES), this.headers["content-type"]).text;
    const detail = `${labelOf(this.#method, this.#url)} answered ${this.status} ${excerpt}`.trimEnd();
    const after = this.headers["retry-after"]?.trim() ?? "";
    const waitMs = /^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now();
    throw Failure.communication(this.status, detail, waitMs > 0 ? waitMs : undefined);
  }
}

function byName(fields: Header[]): Record<string, string> {
  const headers = new Map<string, string>();
  for (const [name, value] of fields) {
    const key = name.toLowerCase();
    const text = new TextDecoder().decode(value);
    headers.set(key, headers.has(key) ? `${headers.get(key)}, ${text}` : text);
  }
  return Object.fromEntries(headers);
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
  refuseHttpInWorkflow();
  const verb = method.toUpperCase();
  try {
    return new Response(verb, String(url), send(verb, url, options));
  } catch (thrown) {
    if (thrown instanceof Failure) thrown.message = `${labelOf(verb, String(url))}: ${thrown.message}`;
    throw thrown;
  }
}

function send(method: string, url: string, options: Options): Reply {
  const headers = new Map<string, string>();
  if (options.idempotent) headers.set("idempotency-key", current().idempotencyKey);
  for (const [name, value] of Object.entries(options.headers ?? {})) headers.set(name.toLowerCase(), value);
  const { contentType, body } = content(options, headers.get("content-type"));
  if (contentType !== undefined) headers.set("content-type", contentType);
  const bytes = bytesOf(body);
  if (!bytes) throw Failure.validation("`body` must be text or bytes; pass an object as `json` or `form`");
  const fields = Array.from(headers, ([name, value]): Header => [name, new TextEncoder().encode(value)]);
  const pending = start(method, address(url, options.query), fields, bytes);
  if (typeof body === "string" || body !== options.body) free(bytes);
  return finish(pending);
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
