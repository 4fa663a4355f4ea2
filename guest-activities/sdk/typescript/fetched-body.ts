/** The body of a reply to `fetch`, which is read as it arrives. */

import { free } from "./bytes.ts";
import { asFetchError } from "./replies.ts";
import { close } from "./resources.ts";
import { ready } from "./waiting.ts";
import type { Bytes, Download } from "./wasi-bodies.ts";

/**
 * Code often leaves a reply unread, and each holds handles and one of the call's eight connections. Beyond this
 * many, the oldest is read into memory.
 */
const MOST_UNREAD = 4;
const unread = new Set<FetchedBody>();

/** Each chunk is its reader's own. */
export interface Chunks {
  /** Undefined at the end. */
  next(): Promise<Bytes | undefined>;
  cancel(): void;
}

export class FetchedBody implements Chunks {
  readonly #request: Request;
  readonly #download: Download;
  readonly #arrived: Bytes[] = [];
  /** Ends the wait under way, so that its pollable is closed before the body. */
  readonly #stop = new AbortController();
  #waiting: Promise<void> | undefined;

  constructor(request: Request, download: Download) {
    this.#request = request;
    this.#download = download;
    request.signal.addEventListener("abort", this.cancel);
    unread.add(this);
    const [oldest] = unread;
    // Its reader meets the same error, if there ever is one.
    if (unread.size > MOST_UNREAD) oldest.#readAhead().catch(() => undefined);
  }

  async next(): Promise<Bytes | undefined> {
    unread.delete(this);
    try {
      this.#request.signal.throwIfAborted();
      while (this.#arrived.length === 0 && (await this.#receive()));
      return this.#arrived.shift();
    } catch (thrown) {
      throw asFetchError(thrown, this.#request);
    }
  }

  readonly cancel = (): void => {
    unread.delete(this);
    this.#arrived.splice(0).forEach(free);
    this.#stop.abort();
    if (!this.#waiting) this.#download.close();
  };

  async #readAhead(): Promise<void> {
    unread.delete(this);
    while (await this.#receive());
  }

  /** Takes what has arrived, or waits for more. Returns false at the end. */
  async #receive(): Promise<boolean> {
    this.#request.signal.throwIfAborted();
    if (this.#waiting) return this.#waiting.then(() => true);
    const chunk = this.#download.read();
    if (!chunk) this.#request.signal.removeEventListener("abort", this.cancel);
    else if (chunk.length > 0) this.#arrived.push(chunk);
    else await (this.#waiting = this.#wait());
    return chunk !== undefined;
  }

  async #wait(): Promise<void> {
    const arrival = this.#download.subscribe();
    await ready(arrival, this.#stop.signal);
    close(arrival);
    this.#waiting = undefined;
    if (this.#stop.signal.aborted) this.#download.close();
  }
}

export function streamOf(chunks: Chunks): ReadableStream<Bytes> {
  const source: UnderlyingDefaultSource<Bytes> = {
    async pull(controller) {
      const chunk = await chunks.next();
      if (chunk) controller.enqueue(chunk);
      else controller.close();
    },
    cancel: () => chunks.cancel(),
  };
  return new ReadableStream(source, { highWaterMark: 0 });
}

/** The chunks of one of two copies of a body. */
export function copiesFrom(stream: ReadableStream<Bytes>): Chunks {
  const reader = stream.getReader();
  return {
    next: async () => (await reader.read()).value?.slice(),
    cancel: () => void reader.cancel().catch(() => undefined),
  };
}
