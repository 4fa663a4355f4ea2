/** A reply of `http.request`. */

import { free } from "./bytes.ts";
import { Failure } from "./failure.ts";
import { parse } from "./json.ts";
import { labelOf, unexpectedReply } from "./replies.ts";
import { decode } from "./text.ts";
import type { Header, Reply } from "./wasi-http.ts";

export const EXCERPT_BYTES = 500;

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

  constructor(method: string, url: string, reply: Reply<Uint8Array>) {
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

export function byName(fields: Header[]): Record<string, string> {
  const headers = new Map<string, string>();
  for (const [name, value] of fields) {
    const key = name.toLowerCase();
    const text = new TextDecoder().decode(value);
    headers.set(key, headers.has(key) ? `${headers.get(key)}, ${text}` : text);
  }
  return Object.fromEntries(headers);
}
