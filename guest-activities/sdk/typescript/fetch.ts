/**
 * Replaces the global `fetch`. The build puts this module first, so that libraries get it too.
 *
 * The engine's own reports every refusal as a network error, and never closes a handle.
 */

import type { Pollable } from "wasi:io/poll@0.2.10";
import { refuseHttpInWorkflow } from "./ambient.ts";
import { chunkBytes, free } from "./bytes.ts";
import { Failure } from "./failure.ts";
import { FetchedBody } from "./fetched-body.ts";
import { FetchedResponse } from "./fetched-response.ts";
import { asFetchError } from "./replies.ts";
import { close } from "./resources.ts";
import { ready } from "./waiting.ts";
import type { Upload } from "./wasi-bodies.ts";
import { abandon, finish, type Header, type Reply, start } from "./wasi-http.ts";

/** As many as the host sends at once. Others wait here, where they hold no handles. */
const CONCURRENT_REQUESTS = 8;

const engineFetch = globalThis.fetch;
const queue = new Set<() => void>();
let underWay = 0;

globalThis.fetch = function fetch(input, init) {
  // Thrown at once, since a rejection that nothing awaits would be lost.
  refuseHttpInWorkflow();
  return fetched(input, init);
};

async function fetched(input: RequestInfo | URL, init: RequestInit | undefined): Promise<Response> {
  const request = checked(input, init);
  if (/^(blob|data):/.test(request.url)) return engineFetch(request);
  const content = init?.body instanceof ReadableStream ? init.body : new Uint8Array(await request.arrayBuffer());
  try {
    const reply = await inTurn(request.signal, () => exchange(request, content));
    return new FetchedResponse(request, { ...reply, body: new FetchedBody(request, reply.body) });
  } catch (thrown) {
    throw asFetchError(thrown, request);
  }
}

function checked(input: RequestInfo | URL, init: RequestInit | undefined): Request {
  try {
    return new Request(input, init);
  } catch (thrown) {
    const detail = `the request is malformed: ${thrown instanceof Error ? thrown.message : ""}`;
    throw new TypeError(detail, { cause: Failure.validation(detail) });
  }
}

async function inTurn<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  signal.throwIfAborted();
  if (underWay < CONCURRENT_REQUESTS) underWay++;
  else if (!(await isHandedATurn(signal))) throw signal.reason;
  try {
    return await work();
  } finally {
    const [next] = queue;
    if (queue.delete(next)) next();
    else underWay--;
  }
}

function isHandedATurn(signal: AbortSignal): Promise<boolean> {
  return new Promise((resolve) => {
    const hand = () => resolve(true);
    queue.add(hand);
    signal.addEventListener("abort", () => queue.delete(hand) && resolve(false));
  });
}

async function exchange(request: Request, content: Uint8Array | ReadableStream<unknown>): Promise<Reply> {
  const { method, url, headers, signal } = request;
  signal.throwIfAborted();
  // In `Headers`, each character stands for a byte.
  const fields = Array.from(headers, ([name, value]): Header => [name, Uint8Array.from(value, (c) => c.charCodeAt(0))]);
  const isStream = content instanceof ReadableStream;
  const begun = start(method, new URL(url), fields, isStream ? undefined : content.length);
  try {
    await (isStream ? pipe(content, begun.upload, signal) : write(content, begun.upload, signal));
    if (!isStream) free(content);
    begun.upload.finish();
    await until(begun.pending.subscribe(), signal);
  } catch (thrown) {
    abandon(begun);
    throw thrown;
  }
  return finish(begun);
}

async function pipe(source: ReadableStream<unknown>, upload: Upload, signal: AbortSignal): Promise<void> {
  const reader = source.getReader();
  const cancel = () => void reader.cancel(signal.reason).catch(() => undefined);
  signal.addEventListener("abort", cancel);
  try {
    while (upload.isOpen) {
      const { done, value } = await reader.read();
      signal.throwIfAborted();
      if (done) return;
      await write(chunkBytes(value), upload, signal);
    }
  } finally {
    signal.removeEventListener("abort", cancel);
    cancel();
  }
}

async function write(bytes: Uint8Array, upload: Upload, signal: AbortSignal): Promise<void> {
  if (bytes.length === 0) return;
  for (let rest = upload.write(bytes); rest.length > 0; rest = upload.write(rest)) {
    await until(upload.subscribe(), signal);
  }
}

async function until(pollable: Pollable, signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await ready(pollable, signal);
  close(pollable);
  signal.throwIfAborted();
}
