// Modal forms and passing messages.

import { html } from "./dom.js";
import { button } from "./widgets.js";

const TOAST_MS = 6000;

/** @param {string} message @param {string} [tone] */
export function toast(message, tone = "completed") {
  const element = html.div({ class: "toast", "data-tone": tone }, message);
  document.getElementById("toasts")?.append(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/** Shows why `work` failed, if it does. @param {Promise<unknown>} work */
export const reportFailure = (work) => work.catch((error) => toast(error.message, "faulted"));

/**
 * Opens a form, which stays open with the reason if `submit` fails.
 * @param {object} form
 * @param {string} form.title
 * @param {Child} form.content
 * @param {string} form.verb
 * @param {boolean} [form.isDestructive]
 * @param {(closed: AbortSignal) => Promise<unknown>} form.submit
 */
export function openDialog({ title, content, verb, isDestructive, submit }) {
  const closing = new AbortController();
  const failure = html.p({ class: "failure", role: "alert" });
  const confirm = html.button({ class: isDestructive ? "danger" : "primary" }, verb);
  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    // Not `disabled`, which would drop the focus.
    if (confirm.ariaDisabled) return;
    confirm.ariaDisabled = "true";
    failure.textContent = "";
    try {
      await submit(closing.signal);
      dialog.close();
    } catch (error) {
      failure.textContent = /** @type {Error} */ (error).message;
      if (!dialog.open) toast(failure.textContent, "faulted");
    }
    confirm.ariaDisabled = null;
  }
  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) confirm.click();
  }
  const close = button("Close", () => dialog.close());
  const dialog = html.dialog(
    { "aria-label": title },
    html.form(
      { onsubmit, onkeydown },
      html.h2({}, title),
      content,
      failure,
      html.div({ class: "actions" }, close, confirm),
    ),
  );
  dialog.onclose = () => {
    closing.abort();
    dialog.remove();
  };
  document.body.append(dialog);
  dialog.showModal();
}
