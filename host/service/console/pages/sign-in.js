// Asks for a token.

import { session } from "../api/session.js";
import { codeInLink } from "../api/sign-in.js";
import { html } from "../ui/dom.js";
import { brand } from "../ui/shell.js";
import { field } from "../ui/widgets.js";

/** @param {HTMLElement} app @param {string} reason @param {(code?: string) => void} reconnect */
export function signInPage(app, reason, reconnect) {
  const token = html.input({ type: "password", required: true, autocomplete: "off" });
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    const code = codeInLink(token.value);
    if (!code) session.signIn(token.value);
    reconnect(code);
  }
  const form = html.form(
    { class: "card", onsubmit },
    html.div({ class: "brand" }, brand()),
    html.h1({}, "Sign in"),
    html.p({ class: "muted" }, "Open the link that ", html.code({}, "windlass console"), " prints, or paste a token."),
    field("Token", token, "It is kept until the console's last tab is closed."),
    html.p({ class: "failure", role: "alert" }, reason),
    html.button({ class: "primary" }, "Sign in"),
  );
  app.replaceChildren(html.main({ class: "sign-in" }, form));
  token.focus();
}
