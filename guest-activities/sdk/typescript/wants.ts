/** What the component would like to be granted, for a consent screen. Call these at the top level. */

import { type Kind, wanted } from "./wanted.ts";

const of = (kind: Kind) => (name: string, reason?: string) => {
  if (typeof name !== "string" || !["string", "undefined"].includes(typeof reason)) {
    throw new TypeError("a want takes a name, and may take a reason, both as text");
  }
  wanted.push({ kind, name, reason });
};

/** HTTP requests to an origin, such as `https://api.example.com`. */
export const origin = of("origin");
/** A secret. */
export const secret = of("secret");
/** A database. */
export const database = of("database");
/** A key of the component's `config`. */
export const setting = of("setting");
/** A function of the application. */
export const hostFunction = of("host-function");
