/** One host, and single requests to it. Node's own client has no limit on connections, and takes Unix sockets. */

import http from "node:http";
import https from "node:https";
import type { SecureContextOptions, TLSSocket } from "node:tls";
import { urlToHttpOptions } from "node:url";

import { messageOf } from "../errors.js";
import { Answer } from "./answer.js";
import { splitLines } from "./lines.js";

/** Enough that connections are kept between bursts of concurrent waits. */
const IDLE_CONNECTIONS = 4096;
const MISDIRECTED = 421;

/** Such as `ca`, for a private authority, or `cert` and `key`. */
export type TlsOptions = SecureContextOptions & { servername?: string };

export interface Request {
  method: "GET" | "POST";
  path: string;
  /** Names and values in turn. */
  headers: string[];
  body?: string;
  /** It is given up after this long without a byte. */
  silenceMs: number;
  signal?: AbortSignal;
  /** A kept connection may have died unnoticed, and then nobody can tell whether the request arrived. */
  needsNewConnection?: boolean;
  /** Takes the body of a success as it arrives. What it throws ends the request. */
  onLine?: (line: string) => void;
}

/** A request has no whole answer. */
export class NoAnswer extends Error {
  constructor(
    cause: unknown,
    readonly stage: "unsent" | "untrusted" | "sent",
  ) {
    super(messageOf(cause), { cause });
  }
}

export class Silence extends Error {}

export class Endpoint {
  /** For messages. */
  readonly name: string;
  readonly #library: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #host: string;
  readonly #prefix: string;
  readonly #place: () => https.RequestOptions;

  private constructor(name: string, url: URL, place: () => https.RequestOptions) {
    this.name = name;
    this.#library = url.protocol === "https:" ? https : http;
    this.#agent = new this.#library.Agent({ keepAlive: true, maxFreeSockets: IDLE_CONNECTIONS });
    this.#host = url.host;
    this.#prefix = url.pathname.replace(/\/+$/, "");
    this.#place = place;
  }

  static at(address: string | URL, tls: TlsOptions | undefined): Endpoint {
    const url = URL.canParse(String(address)) ? new URL(address) : undefined;
    if (url?.protocol !== "http:" && url?.protocol !== "https:") {
      throw new TypeError("a host's URL must begin with http:// or https://");
    }
    if (url.username || url.password || url.search || url.hash) {
      throw new TypeError(
        "a host's URL cannot have a user, a query or a fragment; the token is an argument of its own",
      );
    }
    const { hostname, port } = urlToHttpOptions(url);
    const place = { ...tls, hostname, port };
    return new Endpoint(url.href.replace(/\/$/, ""), url, () => place);
  }

  /** A host that is started again may have another socket. */
  static onSocket(socketPath: () => string): Endpoint {
    return new Endpoint("the embedded host", new URL("http://localhost"), () => ({ socketPath: socketPath() }));
  }

  /** Rejects with `NoAnswer`, also when it is aborted. */
  exchange(request: Request): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const { signal } = request;
      const outgoing = this.#open(request);
      let wasSent = false;
      const fail = (cause: unknown) => {
        const isUntrusted = Boolean((outgoing.socket as TLSSocket | null)?.authorizationError);
        reject(new NoAnswer(cause, isUntrusted ? "untrusted" : wasSent ? "sent" : "unsent"));
        outgoing.destroy();
      };
      if (signal) {
        const abort = () => fail(signal.reason);
        signal.addEventListener("abort", abort);
        outgoing.on("close", () => signal.removeEventListener("abort", abort));
      }
      outgoing.on("finish", () => (wasSent = true));
      outgoing.on("error", fail);
      outgoing.on("timeout", () => confirmSilence(outgoing, request.silenceMs, fail));
      outgoing.on("response", (incoming) => {
        wasSent = true;
        read(incoming, request, resolve, fail);
      });
      outgoing.end(request.body);
    });
  }

  /** Also ends the requests under way. */
  close(): void {
    this.#agent.destroy();
  }

  #open({ method, path, headers, body, silenceMs, needsNewConnection }: Request): http.ClientRequest {
    const all = ["host", this.#host, ...headers];
    if (method === "POST") {
      all.push("content-type", "application/json", "content-length", String(Buffer.byteLength(body ?? "")));
    }
    return this.#library.request({
      method,
      path: this.#prefix + path,
      headers: all,
      timeout: silenceMs,
      agent: needsNewConnection ? false : this.#agent,
      ...this.#place(),
    });
  }
}

/** After the event loop was blocked, timers fire before what has arrived meanwhile is read. */
function confirmSilence(outgoing: http.ClientRequest, silenceMs: number, fail: (cause: Error) => void): void {
  const { socket } = outgoing;
  const bytesRead = socket?.bytesRead;
  setImmediate(() => {
    if (socket?.bytesRead === bytesRead) fail(new Silence(`nothing came for ${silenceMs / 1000} s`));
    // Node passes on only a socket's first timeout.
    else if (!outgoing.destroyed) socket?.once("timeout", () => outgoing.emit("timeout"));
  });
}

function read(
  incoming: http.IncomingMessage,
  { onLine }: Request,
  resolve: (answer: Answer) => void,
  fail: (cause: unknown) => void,
): void {
  const { statusCode: status = 0, socket } = incoming;
  let text = "";
  const take = onLine && status === 200 ? splitLines(onLine) : (piece: string) => (text += piece);
  incoming.setEncoding("utf8");
  incoming.on("data", (piece: string) => {
    try {
      take(piece);
    } catch (cause) {
      fail(cause);
    }
  });
  incoming.on("error", fail);
  incoming.on("end", () => {
    // A load balancer may choose the host once for each connection.
    if (status === MISDIRECTED) socket.destroy();
    const retryAfterSeconds = status < 400 ? 0 : Number(incoming.headers["retry-after"]) || 0;
    resolve(new Answer(status, text, retryAfterSeconds * 1000));
  });
}
