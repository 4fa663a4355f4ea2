/** Reads JSON without losing digits. Node 20's own parser does not tell how a number was written. */

import { type Form, forms } from "./forms.js";

/** A double holds any other number, such as the 16 digits that name a call in every line for a worker. */
const LONG_NUMBER = /(?:^|[:,[])\s*-?(?:[\d.]{17}|9\d{15}|\d{16}[eE]|[\d.]+[eE][+-]?\d{3})/;
const INDEX_KEY = /[{,]\s*"\d+"\s*:/;
const SEPARATORS = /[\s,:]*/y;
const WORD = /[^\s,\]}]+/y;
const INTEGER = /^-?\d+$/;

/** Like `JSON.parse`, but an integer that a number cannot hold exactly becomes a `bigint`. */
export function parse(text: string): unknown {
  const plain: unknown = JSON.parse(text);
  // A match within a string only costs time.
  return LONG_NUMBER.test(text) || INDEX_KEY.test(text) ? new Reader(text).value() : plain;
}

/** Takes only text that `JSON.parse` has accepted. */
class Reader {
  readonly #text: string;
  #at = 0;
  /** The last value as it was written, if it was a number that has lost digits. */
  #lostDigits: string | undefined;

  constructor(text: string) {
    this.#text = text;
  }

  value(): unknown {
    this.#lostDigits = undefined;
    switch (this.#peek()) {
      case "{":
        return this.#object();
      case "[":
        return this.#array();
      case '"':
        return this.#string();
      default:
        return this.#word();
    }
  }

  #object(): object {
    const entries = new Map<string, unknown>();
    const form: Form = {};
    this.#at += 1;
    while (this.#peek() !== "}") {
      const key = this.#string();
      entries.set(key, this.#member(form, key));
    }
    const members = Object.fromEntries(entries);
    const order = [...entries.keys()];
    if (Object.keys(members).some((key, index) => key !== order[index])) form.order = order;
    return this.#close(members, form);
  }

  #array(): object {
    const items: unknown[] = [];
    const form: Form = {};
    this.#at += 1;
    while (this.#peek() !== "]") items.push(this.#member(form, items.length));
    return this.#close(items, form);
  }

  #member(form: Form, key: string | number): unknown {
    const value = this.value();
    if (this.#lostDigits) (form.digits ??= new Map()).set(String(key), this.#lostDigits);
    return value;
  }

  #close(container: object, form: Form): object {
    this.#at += 1;
    this.#lostDigits = undefined;
    if (form.digits || form.order) forms.set(container, form);
    return container;
  }

  #string(): string {
    const start = this.#at;
    let end = start + 1;
    while (this.#text[end] !== '"') end += this.#text[end] === "\\" ? 2 : 1;
    this.#at = end + 1;
    return JSON.parse(this.#text.slice(start, this.#at)) as string;
  }

  #word(): unknown {
    const word = this.#take(WORD);
    const value: unknown = JSON.parse(word);
    if (typeof value !== "number") return value;
    if (INTEGER.test(word)) return Number.isSafeInteger(value) ? value : BigInt(word);
    if (significant(String(value)) !== significant(word)) this.#lostDigits = word;
    return value;
  }

  #peek(): string | undefined {
    this.#take(SEPARATORS);
    return this.#text[this.#at];
  }

  #take(pattern: RegExp): string {
    const start = this.#at;
    pattern.lastIndex = start;
    pattern.test(this.#text);
    this.#at = pattern.lastIndex;
    return this.#text.slice(start, this.#at);
  }
}

function significant(number: string): string {
  const digits = number.replace(/e.*|[-.]/gi, "");
  return /[1-9](?:.*[1-9])?/.exec(digits)?.[0] ?? "";
}
