/** A reply of `http.stream`. */

import { free } from "./bytes.ts";
import { labelled } from "./replies.ts";
import { closing } from "./resources.ts";
import { byName, EXCERPT_BYTES, Response } from "./response.ts";
import { decoderOf } from "./text.ts";
import { Whole } from "./wasi-bodies.ts";
import type { Reply } from "./wasi-http.ts";

/** A reply whose body is read as it arrives. Reading blocks, and throws a Failure if the body breaks off. */
export class Incoming {
  readonly status: number;
  /** The names are in lower case. */
  readonly headers: Record<string, string>;
  readonly #method: string;
  readonly #url: string;
  readonly #reply: Reply;
  /** What `read` had no room for. */
  #rest: Uint8Array | undefined;

  constructor(method: string, url: string, reply: Reply) {
    this.#method = method;
    this.#url = url;
    this.#reply = reply;
    this.status = reply.status;
    this.headers = byName(reply.headers);
  }

  /** Passes a 2xx reply on. Any other throws a communication failure that honours `Retry-After`. */
  throwForStatus(): this {
    if (this.status >= 200 && this.status < 300) return this;
    const excerpt = new Uint8Array(EXCERPT_BYTES);
    let length = 0;
    try {
      length = this.read(excerpt);
    } catch {
      // The status says more than a body that breaks off.
    }
    this.close();
    this.#response(excerpt.subarray(0, length)).throwForStatus();
    return this;
  }

  /** Copies the next bytes into the buffer, and returns how many; 0 at the end. It takes no further memory. */
  read(buffer: Uint8Array): number {
    const chunk = this.#next();
    if (!chunk) return 0;
    const length = Math.min(chunk.length, buffer.length);
    buffer.set(chunk.subarray(0, length));
    if (length < chunk.length) this.#rest = chunk.subarray(length);
    else free(chunk);
    return length;
  }

  /** The body's chunks, which are the caller's to keep. Leaving the loop closes the reply. */
  *[Symbol.iterator](): Generator<Uint8Array, void> {
    try {
      for (let chunk = this.#next(); chunk; chunk = this.#next()) yield chunk;
    } finally {
      this.close();
    }
  }

  /** The lines of the text, in its declared charset or else UTF-8, without their `\n` or `\r\n`. */
  *lines(): Generator<string, void> {
    const decoder = decoderOf(this.headers["content-type"]);
    let begun = "";
    for (const chunk of this) {
      const lines = decoder.decode(chunk, { stream: true }).split("\n");
      free(chunk);
      lines[0] = begun + lines[0];
      begun = lines.pop() ?? "";
      for (const line of lines) yield line.endsWith("\r") ? line.slice(0, -1) : line;
    }
    begun += decoder.decode();
    if (begun) yield begun;
  }

  /** Reads the rest of the body, up to 16 MiB. */
  whole(): Response {
    const whole = new Whole();
    for (const chunk of this) this.#labelling(() => whole.add(chunk));
    return this.#response(whole.take());
  }

  /** Gives up the rest of the body. */
  close(): void {
    this.#reply.body.close();
  }

  #response(body: Uint8Array): Response {
    return new Response(this.#method, this.#url, { status: this.status, headers: this.#reply.headers, body });
  }

  #next(): Uint8Array | undefined {
    const { body } = this.#reply;
    let chunk = this.#rest ?? this.#labelling(() => body.read());
    this.#rest = undefined;
    while (chunk?.length === 0) {
      closing(body.subscribe(), (arrival) => arrival.block());
      chunk = this.#labelling(() => body.read());
    }
    return chunk;
  }

  #labelling<T>(work: () => T): T {
    try {
      return work();
    } catch (thrown) {
      throw labelled(thrown, this.#method, this.#url);
    }
  }
}
