/** Queries whose answers are computed. */

import { stringify } from "../exact-json.ts";
import type { Body } from "./body.ts";

export class Queries {
  readonly #body: Body;
  readonly #computed = new Map<string, { compute: () => unknown; sent?: string }>();

  constructor(body: Body) {
    this.#body = body;
  }

  set(name: string, value: unknown): void {
    if (typeof value === "function") {
      this.#computed.set(name, { compute: value as () => unknown });
    } else {
      this.#computed.delete(name);
      this.#publish(name, stringify(value));
    }
  }

  /** Publishes the answers that have changed. */
  refresh(): void {
    if (this.#computed.size === 0) return;
    for (const [name, query] of this.#computed) {
      const answer = stringify(query.compute());
      if (answer !== query.sent) this.#publish(name, answer);
      query.sent = answer;
    }
  }

  #publish(name: string, answer: string): void {
    this.#body.sayText(`{"do":"query","name":${stringify(name)},"value":${answer}}`);
  }
}
