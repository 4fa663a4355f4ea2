/** Stopping in good order on SIGTERM and SIGINT. */

const SIGNALS = ["SIGTERM", "SIGINT"] as const;
/** What the code after `await app.work()` gets, before the signal ends a process that is still there. */
const AFTERWARDS_MS = 5000;

/** Returns a function that stops listening. So does the first signal, which lets a second end the process at once. */
export function stopOnSignals(stop: () => Promise<void>): () => void {
  function stopListening(): void {
    for (const signal of SIGNALS) process.off(signal, onSignal);
  }

  function onSignal(signal: NodeJS.Signals): void {
    stopListening();
    const isLeftToUs = process.listenerCount(signal) === 0;
    void stop().then(() => {
      // Listening has taken away the signal's own effect, and a server or an abandoned call may keep the process alive.
      if (isLeftToUs) setTimeout(() => process.kill(process.pid, signal), AFTERWARDS_MS).unref();
    });
  }

  // First, since an application's `once` listener is gone by the time that a later one runs.
  for (const signal of SIGNALS) process.prependListener(signal, onSignal);
  return stopListening;
}

/** Returns a function that stops listening. */
export function stopOnAbort(signal: AbortSignal, stop: () => Promise<void>): () => void {
  const onAbort = () => void stop();
  signal.addEventListener("abort", onAbort);
  return () => signal.removeEventListener("abort", onAbort);
}
