/** Pauses. */

const FIRST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 1000;

/** The pauses between tries: none at first, and then growing to a second. Chance keeps many clients apart. */
export class Backoff {
  #pauseMs = 0;

  nextMs(): number {
    const pauseMs = this.#pauseMs;
    this.#pauseMs = Math.min(pauseMs * 2 || FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    return pauseMs * (1 - Math.random() / 2);
  }

  reset(): void {
    this.#pauseMs = 0;
  }
}

/** A pause of one loop, which others can cut short. */
export class Alarm {
  #wake: (() => void) | undefined;

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(() => this.ring(), ms);
      this.#wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  ring(): void {
    this.#wake?.();
    this.#wake = undefined;
  }
}

/** Rejects with the signal's own reason, as `fetch` does. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted();
  const alarm = new Alarm();
  const ring = () => alarm.ring();
  signal?.addEventListener("abort", ring);
  await alarm.sleep(ms);
  signal?.removeEventListener("abort", ring);
  signal?.throwIfAborted();
}
