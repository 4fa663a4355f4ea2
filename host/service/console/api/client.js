// Requests to the public API. Addresses are relative, because the service may be nested under a prefix.

import { queryString } from "../ui/routes.js";
import { parse } from "./json.js";
import { session } from "./session.js";

/** An answer that is not a success. */
export class Refusal extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** `fetch` takes each character of a header for one byte. @param {string} text */
const headerBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

/** @param {string} path @param {Query} query @param {RequestInit} options @param {string | null} [token] */
async function request(path, query, options, token = session.token) {
  const headers = new Headers(options.headers);
  if (token) headers.set("authorization", headerBytes(`Bearer ${token}`));
  if (session.tenant) headers.set("windlass-tenant", headerBytes(session.tenant));
  const response = await fetch(`../v1/${path}${queryString(query)}`, { ...options, headers }).catch((cause) => {
    throw new Error("The server cannot be reached.", { cause });
  });
  const text = await response.text();
  if (response.ok) return parse(text);
  if (response.status === 401) dispatchEvent(new Event("unauthenticated"));
  const isProblem = response.headers.get("content-type") === "application/problem+json";
  throw new Refusal(response.status, isProblem ? parse(text).detail : `The server answered ${response.status}.`);
}

/** @param {string} path @param {Query} [query] @param {AbortSignal} [signal] */
export const get = (path, query = {}, signal) => request(path, query, { signal });

/** @param {string} path @param {Query} [query] @param {string} [body] JSON */
export const post = (path, query = {}, body) =>
  request(path, query, { method: "POST", body, headers: { "content-type": "application/json" } });

/** With another token than the tab's. @param {string} token @param {string} path */
export const postWith = (token, path) => request(path, {}, { method: "POST" }, token);

/** @param {string} id */
export const instancePath = (id) => `instances/${encodeURIComponent(id)}`;

/** @param {string} reference `NAMESPACE.NAME`, with or without `@VERSION` */
export const workflowPath = (reference) => `workflows/${encodeURIComponent(reference)}`;
