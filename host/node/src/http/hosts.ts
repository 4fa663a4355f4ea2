/** The hosts that a client or worker can use, one at a time. */

import { validateHeaderValue } from "node:http";

import { checkText } from "../options.js";
import { Endpoint, type TlsOptions } from "./endpoint.js";

/** One host, or several of one store to fail over between. */
export type Urls = string | URL | readonly (string | URL)[];

export class Hosts {
  readonly #endpoints: Endpoint[];
  #current: Endpoint;

  constructor(endpoints: Endpoint[]) {
    const [first] = endpoints;
    if (!first) throw new TypeError("the list of hosts is empty");
    this.#endpoints = endpoints;
    this.#current = first;
  }

  static at(urls: Urls, tls: TlsOptions | undefined): Hosts {
    return new Hosts([urls].flat().map((url) => Endpoint.at(url, tls)));
  }

  get current(): Endpoint {
    return this.#current;
  }

  /** Many requests may fail on one host at once, and only the first moves on. */
  moveOnFrom(failed: Endpoint): void {
    if (failed !== this.#current) return;
    const next = (this.#endpoints.indexOf(failed) + 1) % this.#endpoints.length;
    this.#current = this.#endpoints[next] ?? failed;
  }

  close(): void {
    for (const endpoint of this.#endpoints) endpoint.close();
  }
}

/** A name and its value, or nothing if there is no value. */
export function header(name: string, value: string | undefined): string[] {
  if (value === undefined) return [];
  validateHeaderValue(name, checkText(`the header ${name}`, value));
  return [name, value];
}

/** A token that is read from a file ends with a newline. */
export function authorization(token: string | undefined): string[] {
  return token === undefined ? [] : header("authorization", `Bearer ${checkText("a token", token).trim()}`);
}
