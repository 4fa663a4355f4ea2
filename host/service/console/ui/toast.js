// Passing messages.

import { html } from "./dom.js";

const TOAST_MS = 8000;

/** @param {string} message @param {string} [tone] */
export function toast(message, tone = "completed") {
  const element = html.div({ class: "toast", "data-tone": tone }, message);
  document.getElementById("toasts")?.append(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/** Shows why `work` failed, if it does. @param {Promise<unknown>} work */
export const reportFailure = (work) => work.catch((error) => toast(error.message, "faulted"));
