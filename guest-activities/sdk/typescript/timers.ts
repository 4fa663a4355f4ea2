/** Hands a workflow's timers to its body. The build puts this module first, so that libraries get it too. */

import { ambient } from "./ambient.ts";
import type { Timers } from "./workflow/timers.ts";

/** Runs the callback once all promises have gone as far as they can. */
export const whenIdle: (callback: () => void) => unknown =
  (globalThis as { setImmediate?: (callback: () => void) => unknown }).setImmediate ?? globalThis.setTimeout;

type Timing = (...values: unknown[]) => unknown;

function divert(owner: object, name: Exclude<keyof Timers, "newest">): void {
  const functions = owner as Record<string, Timing>;
  functions[name] = new Proxy(functions[name], {
    apply(original, self, values): unknown {
      if (!ambient.scope) return Reflect.apply(original, self, values);
      return (ambient.scope.body.timers as Record<typeof name, Timing>)[name](...(values as unknown[]));
    },
  });
}

divert(globalThis, "setTimeout");
divert(globalThis, "setInterval");
divert(globalThis, "clearTimeout");
divert(globalThis, "clearInterval");
// The bare name would bring in an adapter of jco's, which takes the timers as they were.
divert(globalThis.AbortSignal, "timeout");
