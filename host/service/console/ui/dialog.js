// Modal forms. Each names the tenant that it acts in.

import { html } from "./dom.js";
import { toast } from "./toast.js";
import { button } from "./widgets.js";

/** What `submit` returns to keep its form open, because there is something in it to read. */
export const STAY_OPEN = Symbol();

/**
 * @typedef {object} Form
 * @property {string} title
 * @property {Child} content
 * @property {string} verb
 * @property {string} [dismissal] The label of the button that closes it.
 * @property {boolean} [isDestructive]
 * @property {() => Promise<unknown>} submit If it fails, the form stays open with the reason.
 */

export class Dialog {
  #closing = new AbortController();
  /** Aborts when the dialog closes. */
  closed = this.#closing.signal;
  #heading = html.h2();
  #failure = html.p({ class: "failure", role: "alert" });
  #isFilled = false;
  #confirm;
  #element;

  /** @param {Page} page @param {Form} form */
  constructor({ access, signal }, { title, content, verb, dismissal = "Close", isDestructive, submit }) {
    this.#confirm = html.button({ class: isDestructive ? "danger" : "primary" }, verb);
    const close = button(dismissal, () => this.#element.close());
    const form = html.form(
      {},
      html.header({}, this.#heading, html.p({ class: "muted" }, "In tenant ", html.b({}, access.tenant))),
      content,
      this.#failure,
      html.div({ class: "actions" }, close, this.#confirm),
    );
    this.#element = html.dialog({}, form);
    this.title = title;
    this.#listen(form, submit);
    // The page may have been left, or another dialog opened, while this one's data was read.
    if (signal.aborted || document.querySelector("dialog[open]")) {
      this.#closing.abort();
      return;
    }
    document.body.append(this.#element);
    this.#element.showModal();
  }

  /** @param {string} title */
  set title(title) {
    this.#heading.textContent = title;
    this.#element.ariaLabel = title;
  }

  /** @param {boolean} canSubmit */
  set canSubmit(canSubmit) {
    this.#confirm.disabled = !canSubmit;
  }

  /** Shows that it is busy during `work`, and why that failed if it does. @param {() => Promise<unknown>} work */
  async attempt(work) {
    if (this.#confirm.ariaBusy) return;
    this.#confirm.ariaBusy = "true";
    this.#failure.textContent = "";
    try {
      await work();
    } catch (error) {
      this.#failure.textContent = /** @type {Error} */ (error).message;
      if (!this.#element.open) toast(this.#failure.textContent, "faulted");
    }
    this.#confirm.ariaBusy = null;
  }

  /** @param {HTMLFormElement} form @param {Form["submit"]} submit */
  #listen(form, submit) {
    const element = this.#element;
    form.onsubmit = (event) => {
      event.preventDefault();
      this.attempt(async () => {
        if ((await submit()) !== STAY_OPEN) element.close();
      });
    };
    form.oninput = () => (this.#isFilled = true);
    element.onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) this.#confirm.click();
      if (event.key !== "Escape" || !this.#isFilled) return;
      event.preventDefault();
      this.#failure.textContent = "Choose Close to discard what you have typed.";
    };
    /** The second half of the double click that opened it can land on one of its buttons. @param {MouseEvent} event */
    function ignoreSecondClick(event) {
      if (event.detail < 2 || !(event.target instanceof HTMLButtonElement)) return;
      event.preventDefault();
      event.stopPropagation();
    }
    element.addEventListener("click", ignoreSecondClick, { capture: true });
    element.onclose = () => {
      this.#closing.abort();
      element.remove();
    };
  }
}
