/**
 * Decides whether a callback gets a stand-in. A method named `find` or `catch` may be anyone's, and may take its
 * argument for a key or a class. `throughCallback` in `syntax.mjs` adds the calls of these.
 */

import { ambient } from "../ambient.ts";

type Wrap = (callback: unknown) => unknown;

const ITERATOR = Object.getPrototypeOf(Object.getPrototypeOf([].values())) as object;
const BUILT_INS = [Array.prototype, Promise.prototype, Map.prototype, Set.prototype, ITERATOR] as object[];

let isReceiverBuiltIn = false;

/** What the method is called on. One of the two below comes next, before the callback is evaluated. */
export function receiver(value: unknown): unknown {
  if (!ambient.scope) return value;
  isReceiverBuiltIn = BUILT_INS.some((prototype) => Object.prototype.isPrototypeOf.call(prototype, value as object));
  return value;
}

/** For a callback that other code may know. */
export function named(wrap: Wrap): Wrap {
  return isReceiverBuiltIn ? wrap : (callback) => callback;
}

/** For a function that is written in the call. Only its length can tell it from a stand-in. */
export function anonymous(wrap: Wrap): Wrap {
  if (isReceiverBuiltIn || !ambient.scope) return wrap;
  return (callback) => Object.defineProperty(wrap(callback), "length", { value: (callback as Wrap).length });
}
