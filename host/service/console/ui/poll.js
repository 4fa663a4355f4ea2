// Keeps a page current.

import { html } from "./dom.js";

/** A page that is slow to refresh rests this many times as long as that took. */
const REST_FACTOR = 3;

/**
 * Runs `refresh` now, and again and again while the page is visible. A failure shows above the page until it passes.
 * @param {Page} page
 * @param {() => Promise<number>} refresh Returns the milliseconds until it is due again, or Infinity.
 * @returns {() => void} Makes it due at once.
 */
export function poll({ root, signal }, refresh) {
  const failure = html.p({ class: "failure", role: "alert" });
  root.prepend(failure);
  let isDue = false;
  let wake = () => {};
  function hurry() {
    isDue = true;
    wake();
  }
  async function loop() {
    while (!signal.aborted) {
      const began = performance.now();
      let pauseMs = 2000;
      let reason = "";
      isDue = false;
      try {
        pauseMs = await refresh();
      } catch (error) {
        reason = /** @type {Error} */ (error).message;
      }
      if (failure.textContent !== reason) failure.textContent = reason;
      if (pauseMs === Infinity) return;
      if (isDue) continue;
      await new Promise((resolve) => {
        wake = () => resolve(undefined);
        const restMs = Math.min((performance.now() - began) * REST_FACTOR, 10_000);
        if (!document.hidden) setTimeout(wake, Math.max(pauseMs, restMs));
      });
    }
  }
  document.addEventListener("visibilitychange", hurry, { signal });
  loop();
  return hurry;
}
