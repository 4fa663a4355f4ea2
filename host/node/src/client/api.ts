/** The client's requests, each made again until it has an answer. */

import { ClosedError, UnreachableError } from "../errors.js";
import type { Answer } from "../http/answer.js";
import { NoAnswer } from "../http/endpoint.js";
import { header, type Hosts } from "../http/hosts.js";
import { Backoff, pause } from "../waiting.js";

/** How long an answer may take, besides the `wait` that the request names. */
const ANSWER_MS = 30_000;
const LONGEST_RETRY_AFTER_MS = 5000;

export interface Abortable {
  /** Stops waiting, and rejects with its reason. It undoes nothing on the host. */
  signal?: AbortSignal;
}

export interface Operation extends Abortable {
  method: "GET" | "POST";
  path: string;
  headers?: string[];
  body?: string;
  waitMs?: number;
  /**
   * By default it is made again for a while, and the host must recognise a repeat. `unlessSent` is for what the host
   * would do twice, `endlessly` for waits, and `endlesslyOnceSent` for a start that also waits.
   */
  repeat?: "unlessSent" | "endlessly" | "endlesslyOnceSent";
}

/** What a client shares with those that it makes for other tenants. */
export class Connection {
  isClosed = false;
  /** Until a host has answered, its address may be wrong. */
  isProven = false;

  constructor(
    readonly hosts: Hosts,
    readonly headers: string[],
    readonly retryForMs: number,
  ) {}

  close(): void {
    this.isClosed = true;
    this.hosts.close();
  }
}

export class Api {
  readonly connection: Connection;
  readonly #headers: string[];

  constructor(connection: Connection, tenant: string | undefined) {
    this.connection = connection;
    this.#headers = [...connection.headers, ...header("windlass-tenant", tenant)];
  }

  async json<Body>(operation: Operation): Promise<Body> {
    return (await this.answer(operation)).json();
  }

  /** The first answer that is final, or else the last one. */
  async answer(operation: Operation): Promise<Answer> {
    const { hosts, retryForMs } = this.connection;
    const backoff = new Backoff();
    let giveUpAt: number | undefined;
    let wasLost = false;
    for (;;) {
      const { name } = hosts.current;
      const result = await this.#try(operation);
      const isAnswer = !(result instanceof NoAnswer);
      if (isAnswer && !result.isTemporary) return result;
      wasLost ||= !isAnswer && result.stage === "sent";

      giveUpAt ??= performance.now() + retryForMs;
      const isAWait = operation.repeat === "endlessly" || (operation.repeat === "endlesslyOnceSent" && wasLost);
      const hasTime = (isAWait && this.connection.isProven) || performance.now() < giveUpAt;
      if (!hasTime || !allowsRepeat(operation, result)) {
        if (isAnswer) return result;
        const mayHaveApplied = wasLost && operation.method === "POST";
        throw new UnreachableError(`no answer from ${name}: ${result.message}`, mayHaveApplied, {
          cause: result.cause,
        });
      }
      const askedMs = isAnswer && hosts.current.name === name ? result.retryAfterMs : 0;
      await pause(Math.min(askedMs, LONGEST_RETRY_AFTER_MS) + backoff.nextMs(), operation.signal);
    }
  }

  async #try({ method, path, headers, body, waitMs = 0, repeat, signal }: Operation): Promise<Answer | NoAnswer> {
    const { hosts } = this.connection;
    const endpoint = hosts.current;
    this.#checkIsWanted(signal);
    try {
      const answer = await endpoint.exchange({
        method,
        path,
        headers: headers ? [...this.#headers, ...headers] : this.#headers,
        body,
        silenceMs: waitMs + ANSWER_MS,
        signal,
        needsNewConnection: repeat === "unlessSent",
      });
      this.connection.isProven ||= answer.isSuccess;
      if (answer.status >= 500 && answer.isTemporary) hosts.moveOnFrom(endpoint);
      return answer;
    } catch (thrown) {
      this.#checkIsWanted(signal);
      if (!(thrown instanceof NoAnswer)) throw thrown;
      hosts.moveOnFrom(endpoint);
      return thrown;
    }
  }

  #checkIsWanted(signal: AbortSignal | undefined): void {
    signal?.throwIfAborted();
    if (this.connection.isClosed) throw new ClosedError("the client is closed");
  }
}

function allowsRepeat({ repeat }: Operation, result: Answer | NoAnswer): boolean {
  if (result instanceof NoAnswer)
    return repeat === "unlessSent" ? result.stage === "unsent" : result.stage !== "untrusted";
  // With these a gateway has lost the answer. With the others, the host has refused.
  return repeat !== "unlessSent" || ![502, 504].includes(result.status);
}
