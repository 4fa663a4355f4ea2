/** The bodies of `wasi:http`, which pass a chunk at a time. Nothing here waits. */

import * as wasi from "wasi:http/types@0.2.10";
import type { Pollable } from "wasi:io/poll@0.2.10";
import { free, joined } from "./bytes.ts";
import { Failure, payloadOf } from "./failure.ts";
import { close, closing } from "./resources.ts";

const READ_BYTES = BigInt(64 * 1024);
const WHOLE_BYTES = 16 * 1024 * 1024;

export type Bytes = Uint8Array<ArrayBuffer>;

/** A request's body. A refusal or an early answer cuts it short, and then the reply says why. */
export class Upload {
  isOpen = true;
  readonly #body: wasi.OutgoingBody;
  readonly #stream: wasi.OutputStream;

  constructor(body: wasi.OutgoingBody) {
    this.#body = body;
    this.#stream = body.write();
  }

  /** Writes what there is room for, and returns the rest. */
  write(bytes: Uint8Array): Uint8Array {
    try {
      const room = Number(this.#stream.checkWrite());
      if (room > 0) this.#stream.write(bytes.subarray(0, room));
      return bytes.subarray(room);
    } catch (thrown) {
      const end = payloadOf(thrown) as wasi.Case;
      if (end.tag !== "closed") close(end.val as object);
      this.abort();
      return new Uint8Array();
    }
  }

  /** It is ready when there is room. */
  subscribe(): Pollable {
    return this.#stream.subscribe();
  }

  finish(): void {
    if (!this.#closeStream()) return;
    try {
      wasi.OutgoingBody.finish(this.#body, undefined);
    } catch (thrown) {
      payloadOf(thrown);
    }
  }

  /** Breaks the request off, unless it is finished. */
  abort(): void {
    if (this.#closeStream()) close(this.#body);
  }

  #closeStream(): boolean {
    if (!this.isOpen) return false;
    this.isOpen = false;
    close(this.#stream);
    return true;
  }
}

/** A reply's body. It closes itself at its end. */
export class Download {
  #isOpen = true;
  /** Kept, so that a second read does not take a broken body for a whole one. */
  #error: wasi.ErrorCode | undefined;
  readonly #body: object;
  readonly #stream: wasi.InputStream;

  constructor(response: wasi.IncomingResponse) {
    const body = response.consume();
    this.#body = body;
    this.#stream = body.stream();
  }

  /** What has arrived, which may be empty; undefined at the end. */
  read(): Bytes | undefined {
    try {
      if (this.#isOpen) return this.#stream.read(READ_BYTES);
    } catch (thrown) {
      const end = payloadOf(thrown) as wasi.Case;
      if (end.tag !== "closed") {
        this.#error = closing(end.val as object, wasi.httpErrorCode) ?? { tag: "HTTP-response-incomplete" };
      }
      this.close();
    }
    if (this.#error) throw failureOf(this.#error);
    return undefined;
  }

  /** It is ready when more has arrived. */
  subscribe(): Pollable {
    return this.#stream.subscribe();
  }

  close(): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    close(this.#stream);
    close(this.#body);
  }
}

/** Gathers a body that is read whole. It frees the chunks that it is given. */
export class Whole {
  readonly #chunks: Uint8Array[] = [];
  #bytes = 0;

  add(chunk: Uint8Array): void {
    this.#chunks.push(chunk);
    this.#bytes += chunk.length;
    if (this.#bytes <= WHOLE_BYTES) return;
    this.#chunks.forEach(free);
    throw Failure.communication(413, "the body is over 16 MiB, so it must be read as a stream");
  }

  take(): Bytes {
    const body = joined(this.#chunks);
    this.#chunks.forEach(free);
    return body;
  }
}

export function failureOf(code: wasi.ErrorCode): Failure {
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
