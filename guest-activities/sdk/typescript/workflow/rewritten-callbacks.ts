/**
 * Decides whether a callback gets a stand-in. A method named `find` or `catch` may be anyone's, and may take its
 * argument for a key or a class. `throughCallback` in `syntax.mjs` adds the calls of these.
 */

import { ambient } from "../ambient.ts";

type Wrap = (callback: unknown) => unknown;

const ITERATOR = Object.getPrototypeOf(Object.getPrototypeOf([].values())) as object;
const BUILT_INS = [Array.prototype, Promise.prototype, Map.prototype, Set.prototype, ITERATOR] as object[];

let isReceiverBuiltIn = false;
let isChainSkipped = false;

/** What the method is called on. `named` or `anonymous` comes next, before the callback is evaluated. */
export function receiver(value: unknown): unknown {
  if (!ambient.scope) return value;
  isReceiverBuiltIn = BUILT_INS.some((prototype) => Object.prototype.isPrototypeOf.call(prototype, value as object));
  return value;
}

/** What stands before the last `?.` on the way to the receiver. */
export function link(value: unknown): unknown {
  isChainSkipped = value === undefined || value === null;
  return value;
}

/** The receiver in `a?.b.find(…)`. The chain goes on with `?.value`, so it is skipped or throws as it would have. */
export function receiverInChain(value: unknown): { value: unknown } | undefined {
  return value === undefined && isChainSkipped ? undefined : { value: receiver(value) };
}

/** For a callback whose receiver cannot be seen. No built-in method takes a class. */
export function unlessClass(wrap: Wrap): Wrap {
  const isClass = (value: unknown) => typeof value === "function" && /^class\b/.test(Function.toString.call(value));
  return (callback) => (isClass(callback) ? callback : wrap(callback));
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
