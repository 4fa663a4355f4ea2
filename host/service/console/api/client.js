// Requests to the public API. Addresses are relative, because the service may be nested under a prefix.

import { queryString } from "../ui/routes.js";
import { parse } from "./json.js";
import { session } from "./session.js";

const FIRST_PATIENCE_MS = 10_000;
const WRITE_PATIENCE_MS = 90_000;

/** An answer that is not a success. */
export class Refusal extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @param {unknown} error @param {number} status */
export const isRefusal = (error, status) => error instanceof Refusal && error.status === status;

/** Whether a request that failed may have had its effect all the same. @param {unknown} error */
export const isInDoubt = (error) => !(error instanceof Refusal) || error.status >= 500;

/** Drawn once for a form, so that sending it again after a lost answer is recognised. */
export const freshKey = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");

/** `fetch` takes each character of a header for one byte. @param {string} text */
const headerBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

/** @param {Response} response @param {string} text */
function refusalOf({ status, headers }, text) {
  const problem = headers.get("content-type") === "application/problem+json" ? parse(text) : {};
  return new Refusal(status, problem.detail ?? problem.title ?? `The server answered ${status}.`);
}

/** Speaks for one tenant all its life, so that nothing which a page began can land in the tenant of the next. */
export class Client {
  #tenant;
  #signal;
  #patienceMs = FIRST_PATIENCE_MS;

  /** @param {string | null} tenant Null for the token's own. @param {AbortSignal} [signal] Ends its reads. */
  constructor(tenant, signal = new AbortController().signal) {
    this.#tenant = tenant;
    this.#signal = signal;
  }

  /** @param {string} path @param {Query} query @param {RequestInit} options @param {string} silence What to say if no answer comes. */
  async #request(path, query, options, silence) {
    const headers = new Headers(options.headers);
    if (session.token && !headers.has("authorization")) {
      headers.set("authorization", headerBytes(`Bearer ${session.token}`));
    }
    if (this.#tenant) headers.set("windlass-tenant", headerBytes(this.#tenant));
    let response, text;
    try {
      response = await fetch(`../v1/${path}${queryString(query)}`, { ...options, headers });
      text = await response.text();
    } catch (cause) {
      throw new Error(silence, { cause });
    }
    if (response.ok) return { status: response.status, body: parse(text) };
    // A workflow can refuse a request with any status.
    if (response.status === 401 && !path.endsWith("/requests")) dispatchEvent(new Event("unauthenticated"));
    throw refusalOf(response, text);
  }

  /**
   * Gives up on a silent host, so that a balancer can choose another. It then waits longer, for reads that are slow.
   * @param {string} path @param {Query} [query]
   */
  async get(path, query = {}) {
    const patienceMs = this.#patienceMs;
    const timeout = AbortSignal.timeout(patienceMs);
    const signal = AbortSignal.any([this.#signal, timeout]);
    try {
      return (await this.#request(path, query, { signal, cache: "no-store" }, "The server cannot be reached.")).body;
    } catch (error) {
      if (timeout.aborted) this.#patienceMs = Math.min(patienceMs * 2, WRITE_PATIENCE_MS);
      throw error;
    }
  }

  /**
   * @param {"POST" | "DELETE"} method @param {string} path @param {Query} query
   * @param {{body?: string, headers?: Record<string, string>}} [parts] The body is JSON.
   */
  send(method, path, query, { body, headers } = {}) {
    const options = {
      method,
      body,
      headers: { "content-type": "application/json", ...headers },
      signal: AbortSignal.timeout(WRITE_PATIENCE_MS),
    };
    return this.#request(path, query, options, "No answer came, so it is not known whether the server did this.");
  }

  /** @param {string} path @param {Query} [query] @param {string} [body] JSON */
  async post(path, query = {}, body) {
    return (await this.send("POST", path, query, { body })).body;
  }

  /** With another token than the tab's. @param {string} token @param {string} path */
  async postWith(token, path) {
    return (await this.send("POST", path, {}, { headers: { authorization: headerBytes(`Bearer ${token}`) } })).body;
  }

  /** Touches these runs and no others, whatever has their ids by now. @param {string} action @param {Api.RunId[]} runs @param {Query} [options] */
  actOn(action, runs, options = {}) {
    const named = runs.map(({ id, createdAt }) => ({ id, createdAt }));
    return this.post(`actions/${action}`, options, JSON.stringify({ runs: named }));
  }
}

/** @param {string} id */
export const instancePath = (id) => `instances/${encodeURIComponent(id)}`;

/** @param {string} reference `NAMESPACE.NAME`, with or without `@VERSION` */
export const workflowPath = (reference) => `workflows/${encodeURIComponent(reference)}`;
