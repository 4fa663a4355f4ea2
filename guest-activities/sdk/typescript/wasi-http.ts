/** Sends a request through `wasi:http`. */

import { handle } from "wasi:http/outgoing-handler@0.2.10";
import * as wasi from "wasi:http/types@0.2.10";
import { Failure, payloadOf } from "./failure.ts";
import { close, closing } from "./resources.ts";
import { Download, failureOf, Upload } from "./wasi-bodies.ts";

const METHODS = ["GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "PATCH"];

export type Header = [name: string, value: Uint8Array];

export interface Reply<Body = Download> {
  status: number;
  headers: Header[];
  body: Body;
}

export interface Exchange {
  upload: Upload;
  pending: wasi.FutureIncomingResponse;
}

/** Begins the request. The names of its headers are in lower case. A body that is streamed has no `length`. */
export function start(method: string, url: URL, headers: Header[], length: number | undefined): Exchange {
  const fields = headers.filter(([name]) => name !== "content-length" || length === undefined);
  if (length !== undefined && (length > 0 || ["POST", "PUT", "PATCH"].includes(method))) {
    fields.push(["content-length", new TextEncoder().encode(String(length))]);
  }
  const request = head(method, url, fields);
  const body = request.body();
  try {
    return { pending: handle(request, undefined), upload: new Upload(body) };
  } catch (thrown) {
    close(body);
    throw failureOf(payloadOf(thrown) as wasi.ErrorCode);
  }
}

/** Breaks a request off before its reply. */
export function abandon({ upload, pending }: Exchange): void {
  upload.abort();
  close(pending);
}

/** Waits for the reply's headers. */
export function finish({ pending }: Exchange): Reply {
  closing(pending.subscribe(), (ready) => ready.block());
  const outcome = closing(pending, () => pending.get().val);
  if (outcome.tag === "err") throw failureOf(outcome.val);
  return closing(outcome.val, (response) => ({
    status: response.status(),
    headers: closing(response.headers(), (fields) => fields.entries()),
    body: new Download(response),
  }));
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
