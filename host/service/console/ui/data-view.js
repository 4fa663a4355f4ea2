// JSON and errors, for reading.

import { asText, pretty } from "../api/json.js";
import { html } from "./dom.js";
import { button, count, facts, instanceLink } from "./widgets.js";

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

/**
 * Data from history, whose pages have only the start of what is large.
 * @param {string} label @param {any} data @param {() => unknown} [fetchWhole] Absent if there is no more to fetch.
 */
export function recordedView(label, data, fetchWhole) {
  const members = Object.keys(data ?? {}).length;
  if (data?.hidden === true && members === 1) return figure(label, "The workflow keeps this out of history.");
  const isCut = typeof data?.truncated === "number" && typeof data.start === "string" && members === 2;
  if (!isCut) return jsonView(label, data);
  const size = `${count(data.truncated)} bytes`;
  const note = fetchWhole
    ? button(`Show all ${size}`, fetchWhole)
    : html.small({}, `History has only the start of these ${size}.`);
  return figure(label, `${data.start}…`, note);
}

/** A standard type by its short name. @param {Api.Problem} problem */
export const errorType = (problem) =>
  asText(problem.type).replace(/^https:\/\/(open-workflow-specification\.org|serverlessworkflow\.io)\/.*\//, "");

/** @param {Api.Problem} problem */
export const errorSummary = (problem) => asText(problem.detail ?? problem.title ?? errorType(problem));

/** @param {string} path */
const placeView = (path) => (path === "/" ? "The workflow itself" : html.code({}, path));

/** @param {Api.Problem} problem @param {() => unknown} [fetchWhole] */
export function problemView(problem, fetchWhole) {
  if (!problem.type) return recordedView("Error", problem, fetchWhole);
  const { traceback, ...members } = problem;
  return html.div(
    { class: "problem" },
    html.p({ class: "message" }, errorSummary(problem)),
    facts([
      ["Type", errorType(problem)],
      ["Status", asText(problem.status)],
      ["Raised at", problem.instance && placeView(asText(problem.instance))],
      ["Child", typeof problem.child === "string" && instanceLink(problem.child)],
    ]),
    traceback && figure("Traceback", asText(traceback)),
    html.details({}, html.summary({}, "As JSON"), jsonView("Error", members)),
  );
}
