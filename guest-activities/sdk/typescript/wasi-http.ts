/** Sends a request through `wasi:http`. */

import { handle } from "wasi:http/outgoing-handler@0.2.10";
import * as wasi from "wasi:http/types@0.2.10";
import { Failure, payloadOf } from "./failure.ts";

/** The most that `blocking-write-and-flush` takes at once. */
const WRITE_BYTES = 4096;
const READ_BYTES = BigInt(64 * 1024);
const METHODS = ["GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "PATCH"];

export interface Reply {
  status: number;
  headers: Record<string, string>;
  body: Uint8Array;
}

export function send(method: string, url: URL, headers: Map<string, string>, content: Uint8Array): Reply {
  if (content.length > 0 || ["POST", "PUT", "PATCH"].includes(method)) {
    headers.set("content-length", String(content.length));
  }
  const request = head(method, url, headers);
  const body = request.body();
  let reply: wasi.FutureIncomingResponse;
  try {
    reply = handle(request, undefined);
  } catch (thrown) {
    throw failure(payloadOf(thrown) as wasi.ErrorCode);
  }
  upload(body, content);
  closing(reply.subscribe(), (ready) => ready.block());
  const outcome = closing(reply, () => reply.get().val);
  if (outcome.tag === "err") throw failure(outcome.val);
  return closing(outcome.val, download);
}

/** The host counts open handles, and a child must be closed before its parent. */
function closing<Handle extends object, T>(resource: Handle, use: (resource: Handle) => T): T {
  try {
    return use(resource);
  } finally {
    (resource as Record<symbol, () => void>)[Symbol.dispose ?? Symbol.for("dispose")]();
  }
}

function head(method: string, url: URL, headers: Map<string, string>): wasi.OutgoingRequest {
  const fields = new wasi.Fields();
  for (const [name, value] of headers) {
    try {
      fields.append(name, new TextEncoder().encode(value));
    } catch (thrown) {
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
    throw Failure.validation("the method or the URL is malformed");
  }
  return request;
}

function upload(body: wasi.OutgoingBody, content: Uint8Array): void {
  try {
    closing(body.write(), (stream) => {
      for (let start = 0; start < content.length; start += WRITE_BYTES) {
        stream.blockingWriteAndFlush(content.subarray(start, start + WRITE_BYTES));
      }
    });
    wasi.OutgoingBody.finish(body, undefined);
  } catch (thrown) {
    // A refusal or an early answer cuts the upload short, and then the reply says why.
    payloadOf(thrown);
  }
}

function download(response: wasi.IncomingResponse): Reply {
  const headers = new Map<string, string>();
  for (const [name, value] of closing(response.headers(), (fields) => fields.entries())) {
    const [key, text] = [name.toLowerCase(), new TextDecoder().decode(value)];
    headers.set(key, headers.has(key) ? `${headers.get(key)}, ${text}` : text);
  }
  const chunks = closing(response.consume(), (body) => closing(body.stream(), readToEnd));
  const body = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    body.set(chunk, offset);
    offset += chunk.length;
  }
  return { status: response.status(), headers: Object.fromEntries(headers), body };
}

function readToEnd(stream: wasi.InputStream): Uint8Array[] {
  const chunks: Uint8Array[] = [];
  try {
    for (;;) chunks.push(stream.blockingRead(READ_BYTES));
  } catch (thrown) {
    const end = payloadOf(thrown) as wasi.Case;
    if (end.tag === "closed") return chunks;
    throw failure(wasi.httpErrorCode(end.val) ?? { tag: "HTTP-response-incomplete" });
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
