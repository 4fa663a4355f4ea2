// Small parts that several pages show.

import { html } from "./dom.js";
import { icon } from "./icons.js";
import { links } from "./routes.js";
import { reportFailure } from "./toast.js";

/** @type {Api.Status[]} */
export const STATUSES = ["pending", "running", "waiting", "suspended", "faulted", "cancelled", "completed"];

/** @param {string} status */
export const hasEnded = (status) => ["completed", "faulted", "cancelled"].includes(status);

/** @param {number} number */
export const count = (number) => number.toLocaleString("en");

/** @param {number} number @param {string} noun */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {string} word */
export const capitalized = (word) => word[0].toUpperCase() + word.slice(1);

/** The last name in a task's path. @param {string} path */
export const taskName = (path) =>
  path
    .slice(path.lastIndexOf("/") + 1)
    .replaceAll("~1", "/")
    .replaceAll("~0", "~") || "the workflow";

/** @param {string} tone A status, which gives the colour. @param {string} [text] */
export const badge = (tone, text = tone) => html.span({ class: "badge", "data-tone": tone }, text);

/** @param {Child} title @param {Child} [detail] @param {Child} [actions] */
export const pageHeader = (title, detail, actions) =>
  html.header(
    { class: "page-header" },
    html.div({}, html.h1({}, title), detail && html.p({ class: "muted" }, detail)),
    html.div({ class: "actions" }, actions),
  );

/** @param {string} title @param {Child} note @param {Child[]} content */
export const card = (title, note, ...content) =>
  html.section(
    { class: "card", "aria-label": title, "data-key": title },
    html.header({}, html.h2({}, title), html.div({ class: "note" }, note)),
    content,
  );

/** @param {string} title @param {Child} [hint] */
export const empty = (title, hint) => html.div({ class: "empty" }, html.strong({}, title), hint && html.p({}, hint));

/** A button is busy, and takes no clicks, until what it began is over. A failure is shown. @param {() => unknown} work */
const whileBusy = (work) => async (/** @type {Event} */ event) => {
  const element = /** @type {HTMLElement} */ (event.currentTarget);
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  await reportFailure((async () => work())());
  element.ariaBusy = null;
};

/** @param {string} label @param {() => unknown} work @param {{icon?: string, kind?: string, disabled?: boolean}} [look] */
export const button = (label, work, look = {}) =>
  html.button(
    { type: "button", class: look.kind, disabled: look.disabled, "data-key": label, onclick: whileBusy(work) },
    look.icon && icon(look.icon),
    label,
  );

/** @param {string} name @param {string} label @param {() => unknown} work */
export const iconButton = (name, label, work) =>
  html.button(
    { type: "button", class: "quiet square", title: label, "aria-label": label, onclick: whileBusy(work) },
    icon(name),
  );

/** @param {string} id */
export const instanceLink = (id) => html.a({ class: "id", href: links.instance(id) }, id);

/** @param {string} digest */
export const shortDigest = (digest) => html.code({ title: digest }, digest.slice(0, 12));

/** @param {Child[]} items */
export const tags = (items) => items.length > 0 && html.div({ class: "tags" }, items);

/** @param {string[]} names */
export const codeTags = (names) => tags(names.map((name) => html.code({}, name)));

/** Something that the reader must not miss. @param {string} tone @param {string} label @param {Child[]} content */
export const notice = (tone, label, ...content) =>
  html.section({ class: "notice", "data-tone": tone, "aria-label": label, "data-key": label }, content);

/** A field for names and ids. @param {import("./dom.js").Attributes} [attributes] */
export const textInput = (attributes) => html.input({ autocomplete: "off", spellcheck: "false", ...attributes });

/** @param {string} label @param {HTMLInputElement} checkbox */
export const option = (label, checkbox) => html.label({ class: "option" }, checkbox, label);

/** @param {string} label @param {Child} control @param {Child} [hint] */
export const field = (label, control, hint) =>
  html.div({ class: "field" }, html.label({}, html.span({}, label), control), hint && html.small({}, hint));

/** Terms with their values; those with none are left out. @param {[string, Child][]} pairs */
export const facts = (pairs) =>
  html.dl(
    { class: "facts" },
    pairs.map(
      ([term, value]) =>
        (value || value === 0) && html.div({ "data-key": term }, html.dt({}, term), html.dd({}, value)),
    ),
  );

/**
 * @template Row
 * @param {Row[]} rows
 * @param {[heading: Child, cell: (row: Row) => Child, className?: string][]} columns
 * @param {(row: Row) => string} [key] Keeps focus on a row while others come and go.
 */
export function table(rows, columns, key) {
  const headings = columns.map(([heading, , className]) => html.th({ scope: "col", class: className }, heading));
  const lines = rows.map((row) =>
    html.tr(
      { "data-key": key?.(row) },
      columns.map(([, cell, className]) => html.td({ class: className }, cell(row))),
    ),
  );
  return html.div({ class: "scrolls" }, html.table({}, html.thead({}, html.tr({}, headings)), html.tbody({}, lines)));
}
