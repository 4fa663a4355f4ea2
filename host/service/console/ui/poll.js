// Keeps a page current, and says when it is not.

import { html, render } from "./dom.js";
import { clock, now } from "./time.js";

/** A page that is slow to refresh rests this many times as long as that took. */
const REST_FACTOR = 3;
/** A page whose refresh takes longer says that it is out of date. */
const OVERDUE_MS = 3000;

/**
 * Runs `refresh` now, and again and again while the page is visible. A failure shows above the page until it passes.
 * @param {Page} page
 * @param {() => Promise<number>} refresh Returns the milliseconds until it is due again, or Infinity.
 * @param {() => void} [onStale] Withdraws what only a fresh answer can vouch for.
 * @returns {() => void} Makes it due at once.
 */
export function poll({ root, signal }, refresh, onStale) {
  const failure = html.p({ class: "failure", role: "alert" });
  const staleness = html.p({ class: "staleness", role: "status", "data-tone": "suspended" });
  root.prepend(failure, staleness);
  /** @type {number | undefined} */
  let answeredAt;
  let isDue = false;
  let wake = () => {};

  function hurry() {
    isDue = true;
    wake();
  }

  /** @param {string} [cause] */
  function markAsStale(cause) {
    render(staleness, cause, answeredAt && ["This page shows how things stood at ", clock(answeredAt), "."]);
    onStale?.();
  }

  async function refreshOnce() {
    const watchdog = setTimeout(() => markAsStale("The server has not answered yet. "), OVERDUE_MS);
    try {
      const pauseMs = await refresh();
      answeredAt = now();
      render(failure);
      render(staleness);
      return pauseMs;
    } catch (error) {
      render(failure, /** @type {Error} */ (error).message);
      markAsStale();
      return 2000;
    } finally {
      clearTimeout(watchdog);
    }
  }

  async function loop() {
    while (!signal.aborted) {
      const began = performance.now();
      isDue = false;
      const pauseMs = await refreshOnce();
      if (pauseMs === Infinity) return;
      if (isDue) continue;
      await new Promise((resolve) => {
        wake = () => resolve(undefined);
        const restMs = Math.min((performance.now() - began) * REST_FACTOR, 5000);
        if (!document.hidden) setTimeout(wake, Math.max(pauseMs, restMs));
      });
    }
  }
  document.addEventListener("visibilitychange", hurry, { signal });
  loop();
  return hurry;
}
