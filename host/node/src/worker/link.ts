/** What the two halves of a worker share: who it is, and which host it is with. */

import { randomUUID } from "node:crypto";

import type { Answer } from "../http/answer.js";
import { NoAnswer, type Request } from "../http/endpoint.js";
import type { Hosts } from "../http/hosts.js";

/** The host sends a line every 2 s, and answers a report at once. */
const SILENCE_MS = 10_000;

export class Link {
  readonly hosts: Hosts;
  readonly #path: string;
  readonly #headers: string[];
  #isClosed = false;

  constructor(hosts: Hosts, headers: string[]) {
    const id = randomUUID();
    this.hosts = hosts;
    this.#path = `/v1/workers/${id}`;
    this.#headers = [...headers, "windlass-worker", id];
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  async post(route: "" | "/reports", body: string, onLine?: Request["onLine"]): Promise<Answer | NoAnswer> {
    const path = this.#path + route;
    try {
      const headers = this.#headers;
      return await this.hosts.current.exchange({ method: "POST", path, headers, body, silenceMs: SILENCE_MS, onLine });
    } catch (thrown) {
      if (thrown instanceof NoAnswer) return thrown;
      throw thrown;
    }
  }

  /** A report that is under way to a frozen host would hold up those for the next, so this ends it. */
  moveOn(): void {
    const left = this.hosts.current;
    this.hosts.moveOnFrom(left);
    if (this.hosts.current !== left) left.close();
  }

  close(): void {
    this.#isClosed = true;
    this.hosts.close();
  }
}
