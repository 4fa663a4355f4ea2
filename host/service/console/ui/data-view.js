// JSON and errors, for reading.

import { asText, pretty } from "../api/json.js";
import { html } from "./dom.js";
import { button, count, facts } from "./widgets.js";

const MOST_SHOWN = 40_000;
const TOKEN = /("(?:[^"\\]|\\.)*":?|-?\d[\d.eE+-]*|true|false|null)/;

/** @param {string} token */
const tokenClass = (token) => (token.endsWith(":") ? "key" : token.startsWith('"') ? "string" : "literal");

/** @param {string} text */
function download(text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  html.a({ href, download: "data.json" }).click();
  URL.revokeObjectURL(href);
}

/** @param {string} label @param {Child} content @param {Child} [note] */
const figure = (label, content, note) =>
  html.figure({ class: "data", "aria-label": label }, html.figcaption({}, label), html.pre({}, content), note);

/** @param {string} label @param {unknown} value */
export function jsonView(label, value) {
  const text = pretty(value);
  const parts = text.slice(0, MOST_SHOWN).split(TOKEN);
  return figure(
    label,
    parts.map((part, index) => (index % 2 ? html.span({ class: tokenClass(part) }, part) : part)),
    text.length > MOST_SHOWN && button(`Download all ${count(text.length)} characters`, () => download(text)),
  );
}

/** Data from history, which keeps only the start of what is large. @param {string} label @param {any} data */
export function recordedView(label, data) {
  if (typeof data?.truncated !== "number" || typeof data.start !== "string") return jsonView(label, data);
  return figure(
    label,
    `${data.start}…`,
    html.small({}, `History keeps the start of these ${count(data.truncated)} bytes.`),
  );
}

/** A standard type by its short name. @param {Api.Problem} problem */
export const errorType = (problem) =>
  asText(problem.type).replace(/^https:\/\/(open-workflow-specification\.org|serverlessworkflow\.io)\/.*\//, "");

/** @param {Api.Problem} problem */
export const errorSummary = (problem) => asText(problem.detail ?? problem.title ?? errorType(problem));

/** @param {Api.Problem} problem */
export function problemView(problem) {
  if (!problem.type) return recordedView("Error", problem);
  const { traceback, ...members } = problem;
  return html.div(
    { class: "problem" },
    html.p({ class: "message" }, errorSummary(problem)),
    facts([
      ["Type", errorType(problem)],
      ["Status", asText(problem.status)],
      ["Raised at", problem.instance && html.code({}, asText(problem.instance))],
    ]),
    traceback && figure("Traceback", asText(traceback)),
    html.details({}, html.summary({}, "As JSON"), jsonView("Error", members)),
  );
}
