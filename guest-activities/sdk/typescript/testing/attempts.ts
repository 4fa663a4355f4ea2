/** The attempts of a step that has a `retry`, and the idempotency keys that each leaves for the next. */

/** The key of a call that did not complete. */
interface OpenKey {
  /** The same for a call and its repeat. */
  place: string;
  key: string;
}

export class Attempts {
  number = 0;
  readonly #outer: Attempts | undefined;
  /** From this attempt, in which the same call again is no repeat. */
  readonly #left: OpenKey[] = [];
  /** From earlier attempts. */
  readonly #inherited: OpenKey[] = [];

  constructor(outer: Attempts | undefined) {
    this.#outer = outer;
  }

  beginNext(): void {
    this.number++;
    this.#inherited.push(...this.#left.splice(0));
  }

  leave(open: OpenKey): void {
    this.#left.push(open);
  }

  /** The key of the call that this one repeats, if there is one. */
  take(place: string): string | undefined {
    const index = this.#inherited.findIndex((open) => open.place === place);
    if (index < 0) return this.#outer?.take(place);
    const [open] = this.#inherited.splice(index, 1);
    return open.key;
  }

  /** An outer retry may yet repeat the calls that are open. */
  end(): void {
    for (const open of [...this.#inherited, ...this.#left]) this.#outer?.leave(open);
  }
}
