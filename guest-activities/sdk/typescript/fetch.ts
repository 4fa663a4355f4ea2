/**
 * Replaces the global `fetch`. The build puts this module first, so that libraries get it too.
 *
 * The engine's own reports every refusal as a network error, and never closes a handle.
 */

import { refuseHttpInWorkflow } from "./ambient.ts";
import { free } from "./bytes.ts";
import { Failure } from "./failure.ts";
import { FetchedResponse } from "./fetched-response.ts";
import { labelOf } from "./replies.ts";
import { close } from "./resources.ts";
import { ready } from "./waiting.ts";
import { finish, type Header, type Reply, start } from "./wasi-http.ts";

/** As many as the host sends at once. Others wait here, where they hold no handles. */
const CONCURRENT_REQUESTS = 8;

const engineFetch = globalThis.fetch;
const queue = new Set<() => void>();
let underWay = 0;

globalThis.fetch = async function fetch(input, init) {
  refuseHttpInWorkflow();
  const request = checked(input, init);
  if (/^(blob|data):/.test(request.url)) return engineFetch(request);
  const content = new Uint8Array(await request.arrayBuffer());
  try {
    return new FetchedResponse(request, await inTurn(request.signal, () => exchange(request, content)));
  } catch (thrown) {
    if (!(thrown instanceof Failure) || thrown === request.signal.reason) throw thrown;
    thrown.message = `${labelOf(request.method, request.url)}: ${thrown.message}`;
    // The standard promises a TypeError. The cause decides what the workflow sees.
    throw new TypeError(thrown.message, { cause: thrown });
  }
};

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

async function exchange({ method, url, headers, signal }: Request, content: Uint8Array): Promise<Reply> {
  signal.throwIfAborted();
  // In `Headers`, each character stands for a byte.
  const fields = Array.from(headers, ([name, value]): Header => [name, Uint8Array.from(value, (c) => c.charCodeAt(0))]);
  const pending = start(method, new URL(url), fields, content);
  free(content);
  const pollable = pending.subscribe();
  await ready(pollable, signal);
  close(pollable);
  if (signal.aborted) close(pending);
  signal.throwIfAborted();
  return finish(pending);
}
