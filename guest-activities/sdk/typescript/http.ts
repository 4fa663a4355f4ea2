/**
 * HTTP requests to the granted origins. They block until the reply is read.
 *
 * The global `fetch` works too, but it cannot tell a denied origin from a network fault.
 */

import { current } from "./context.ts";
import { Failure } from "./failure.ts";
import { parse, stringify } from "./json.ts";
import { type Reply, send } from "./wasi-http.ts";

const EXCERPT_BYTES = 500;

type Scalar = string | number | bigint | boolean;

/** What a request may carry. */
export interface Options {
  /** Added to the URL, escaped. An array repeats its name; null and undefined are left out. */
  query?: Record<string, Scalar | Scalar[] | null | undefined>;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  /** A body to send as JSON. */
  json?: unknown;
  /** Sends the call's key as `Idempotency-Key`. */
  idempotent?: boolean;
}

/** A reply, read to its end. */
export class Response {
  readonly status: number;
  /** The names are in lower case. */
  readonly headers: Record<string, string>;
  readonly body: Uint8Array;
  readonly #request: string;

  constructor(request: string, reply: Reply) {
    this.#request = request;
    this.status = reply.status;
    this.headers = reply.headers;
    this.body = reply.body;
  }

  /** The body as UTF-8, with U+FFFD for bytes that are not. */
  text(): string {
    return new TextDecoder().decode(this.body);
  }

  /** The body as JSON, with large integers as BigInts. */
  json<T = unknown>(): T {
    try {
      return parse(this.text()) as T;
    } catch (cause) {
      throw Failure.communication(500, `${this.#request}: unexpected reply: ${String(cause)}`);
    }
  }

  /** Passes a 2xx reply on. Any other throws a communication failure that honours `Retry-After`. */
  throwForStatus(): this {
    if (this.status >= 200 && this.status < 300) return this;
    const excerpt = new TextDecoder().decode(this.body.subarray(0, EXCERPT_BYTES));
    const detail = `${this.#request} answered ${this.status} ${excerpt}`.trimEnd();
    const after = this.headers["retry-after"]?.trim() ?? "";
    const waitMs = /^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now();
    throw Failure.communication(this.status, detail, waitMs > 0 ? waitMs : undefined);
  }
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
  // The query and a password stay out of messages.
  const label = `${method.toUpperCase()} ${String(url).split("?")[0]}`.replace(/\/\/[^/]*@/, "//");
  const headers = new Map<string, string>();
  if (options.json !== undefined) headers.set("content-type", "application/json");
  if (options.idempotent) headers.set("idempotency-key", current().idempotencyKey);
  for (const [name, value] of Object.entries(options.headers ?? {})) headers.set(name.toLowerCase(), value);
  const body = options.json === undefined ? (options.body ?? "") : stringify(options.json);
  const bytes = typeof body === "string" ? new TextEncoder().encode(body) : body;
  try {
    return new Response(label, send(method.toUpperCase(), address(url, options.query), headers, bytes));
  } catch (thrown) {
    if (thrown instanceof Failure) thrown.message = `${label}: ${thrown.message}`;
    throw thrown;
  }
}

function address(text: string, query: Options["query"] = {}): URL {
  if (!/^\s*https?:\/\//i.test(text)) throw Failure.validation("the URL must start with http:// or https://");
  let url: URL;
  try {
    url = new URL(text);
  } catch {
    throw Failure.validation("the URL is malformed");
  }
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => `${encodeURIComponent(name)}=${encodeURIComponent(String(value))}`),
  );
  url.search = [url.search.slice(1), ...pairs].filter(Boolean).join("&");
  return url;
}
