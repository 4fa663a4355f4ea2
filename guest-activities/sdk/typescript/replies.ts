/** What `http` and `fetch` say about a reply. */

import { Failure } from "./failure.ts";

const SAFE_METHODS = ["GET", "HEAD", "OPTIONS", "TRACE"];

/** Names a request. The query and a password stay out of messages. */
export function labelOf(method: string, url: string): string {
  return `${method} ${url.split("?")[0]}`.replace(/\/\/[^/]*@/, "//");
}

/** Has a Failure name the request. */
export function labelled(thrown: unknown, method: string, url: string): unknown {
  if (thrown instanceof Failure) thrown.message = `${labelOf(method, url)}: ${thrown.message}`;
  return thrown;
}

/** The standard promises a TypeError. Its cause decides what the workflow sees. */
export function asFetchError(thrown: unknown, { method, url, signal }: Request): unknown {
  if (!(thrown instanceof Failure) || thrown === signal.reason) return thrown;
  labelled(thrown, method, url);
  return new TypeError(thrown.message, { cause: thrown });
}

/** A body does not parse. That is permanent if the request has had its effect, which a Retry would repeat. */
export function unexpectedReply(method: string, url: string, status: number, cause: unknown): Failure {
  const { type, message } = Failure.communication(500, `${labelOf(method, url)}: unexpected reply: ${String(cause)}`);
  return new Failure(message, { type, permanent: status >= 200 && status < 300 && !SAFE_METHODS.includes(method) });
}
