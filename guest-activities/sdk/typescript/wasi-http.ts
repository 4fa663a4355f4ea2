/** Sends a request through `wasi:http`. */

import { handle } from "wasi:http/outgoing-handler@0.2.10";
import * as wasi from "wasi:http/types@0.2.10";
import { free, joined } from "./bytes.ts";
import { Failure, payloadOf } from "./failure.ts";
import { close, closing } from "./resources.ts";

/** The most that `blocking-write-and-flush` takes at once. */
const WRITE_BYTES = 4096;
const READ_BYTES = BigInt(64 * 1024);
const METHODS = ["GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "PATCH"];

export type Header = [name: string, value: Uint8Array];

export interface Reply {
  status: number;
  headers: Header[];
  body: Uint8Array<ArrayBuffer>;
}

/** Sends the request. The names of its headers are in lower case. */
export function start(method: string, url: URL, headers: Header[], content: Uint8Array): wasi.FutureIncomingResponse {
  const fields = headers.filter(([name]) => name !== "content-length");
  if (content.length > 0 || ["POST", "PUT", "PATCH"].includes(method)) {
    fields.push(["content-length", new TextEncoder().encode(String(content.length))]);
  }
  const request = head(method, url, fields);
  const body = request.body();
  let pending: wasi.FutureIncomingResponse;
  try {
    pending = handle(request, undefined);
  } catch (thrown) {
    close(body);
    throw failure(payloadOf(thrown) as wasi.ErrorCode);
  }
  upload(body, content);
  return pending;
}

/** Waits for the reply, and reads it to its end. */
export function finish(pending: wasi.FutureIncomingResponse): Reply {
  closing(pending.subscribe(), (ready) => ready.block());
  const outcome = closing(pending, () => pending.get().val);
  if (outcome.tag === "err") throw failure(outcome.val);
  return closing(outcome.val, download);
}

function head(method: string, url: URL, headers: Header[]): wasi.OutgoingRequest {
  if (url.protocol !== "http:" && url.protocol !== "https:") {
    throw Failure.validation("the URL must start with http:// or https://");
  }
  const fields = new wasi.Fields();
  for (const [name, value] of headers) {
    try {
      fields.append(name, value);
    } catch (thrown) {
      close(fields);
      throw Failure.validation(`header \`${name}\` cannot be sent: ${(payloadOf(thrown) as wasi.Case).tag}`);
    }
  }
  const request = new wasi.OutgoingRequest(fields);
  try {
    request.setMethod(METHODS.includes(method) ? { tag: method.toLowerCase() } : { tag: "other", val: method });
    request.setScheme({ tag: url.protocol === "https:" ? "HTTPS" : "HTTP" });
    request.setAuthority(url.host);
    request.setPathWithQuery(url.pathname + url.search);
  } catch {
    close(request);
    throw Failure.validation("the method or the URL is malformed");
  }
  return request;
}

/** A refusal or an early answer cuts the upload short, and then the reply says why. */
function upload(body: wasi.OutgoingBody, content: Uint8Array): void {
  try {
    closing(body.write(), (stream) => {
      for (let start = 0; start < content.length; start += WRITE_BYTES) {
        stream.blockingWriteAndFlush(content.subarray(start, start + WRITE_BYTES));
      }
    });
  } catch (thrown) {
    const end = payloadOf(thrown) as wasi.Case;
    if (end.tag !== "closed") close(end.val as object);
    close(body);
    return;
  }
  try {
    wasi.OutgoingBody.finish(body, undefined);
  } catch (thrown) {
    payloadOf(thrown);
  }
}

function download(response: wasi.IncomingResponse): Reply {
  const headers = closing(response.headers(), (fields) => fields.entries());
  const chunks = closing(response.consume(), (body) => closing(body.stream(), readToEnd));
  const body = joined(chunks);
  chunks.forEach(free);
  return { status: response.status(), headers, body };
}

function readToEnd(stream: wasi.InputStream): Uint8Array[] {
  const chunks: Uint8Array[] = [];
  try {
    for (;;) chunks.push(stream.blockingRead(READ_BYTES));
  } catch (thrown) {
    const end = payloadOf(thrown) as wasi.Case;
    if (end.tag === "closed") return chunks;
    throw failure(closing(end.val as object, wasi.httpErrorCode) ?? { tag: "HTTP-response-incomplete" });
  }
}

function failure(code: wasi.ErrorCode): Failure {
  switch (code.tag) {
    case "HTTP-request-denied":
      return Failure.authorization("denied; is the origin in this component's `allow-http`?");
    case "destination-IP-prohibited":
      return Failure.authorization("denied: the host's address is not allowed");
    case "HTTP-request-URI-invalid":
      return Failure.validation("the URL is malformed");
    case "HTTP-request-body-size":
    case "HTTP-response-body-size":
      return Failure.communication(413, "the body is larger than the host allows");
    default:
      return Failure.communication(500, typeof code.val === "string" ? code.val : code.tag);
  }
}
