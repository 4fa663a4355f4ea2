/** Waits for the host without holding up timers and other promises. */

import { subscribeDuration } from "wasi:clocks/monotonic-clock@0.2.10";
import { type Pollable, poll } from "wasi:io/poll@0.2.10";
import { closing } from "./resources.ts";

/** The engine's event loop cannot wait for our pollables, so the two take turns. A timer is at most this late. */
const TURN_NS = 5_000_000n;

const waiters = new Map<Pollable, () => void>();
let hasTurn = false;

/** Resolves when the pollable is ready, or the signal aborts. */
export function ready(pollable: Pollable, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      waiters.delete(pollable);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    waiters.set(pollable, wake);
    signal.addEventListener("abort", wake);
    askForTurn();
  });
}

function askForTurn(): void {
  if (hasTurn || waiters.size === 0) return;
  hasTurn = true;
  setTimeout(takeTurn, 0);
}

function takeTurn(): void {
  hasTurn = false;
  if (waiters.size === 0) return;
  const pollables = Array.from(waiters.keys());
  const indexes = closing(subscribeDuration(TURN_NS), (timer) => poll([...pollables, timer]));
  for (const index of indexes) waiters.get(pollables[index])?.();
  askForTurn();
}
