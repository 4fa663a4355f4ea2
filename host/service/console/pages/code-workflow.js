// What there is to know of a workflow in code before it runs. Its document's tasks are the host's, and are not shown.

import { asText } from "../api/json.js";
import { lengthText } from "../diagram/steps.js";
import { jsonView } from "../ui/data-view.js";
import { html } from "../ui/dom.js";
import { links } from "../ui/routes.js";
import { card, codeTags, facts } from "../ui/widgets.js";

/** @param {any} definition */
export function codeCards({ document: { metadata }, input, use, timeout }) {
  const { component, workflow } = metadata.$code;
  /** @param {unknown} value */
  const setting = (value) => value !== undefined && html.code({}, asText(value));
  const about = html.p(
    {},
    "This workflow is code: ",
    html.code({}, workflow),
    " in the component ",
    html.a({ href: links.section("components") }, component),
    ". The page of each instance draws the steps that it has taken.",
  );
  /** @type {[string, Child][]} */
  const settings = [
    ["Timeout", timeout && lengthText(timeout.after)],
    ["Queue", setting(metadata.queue)],
    ["On a fault", setting(metadata.onFault)],
    ["Overlap", setting(metadata.overlap)],
    ["Hides data", setting(metadata.hideData)],
    ["Labels", setting(metadata.labels)],
    ["Secrets", codeTags(use?.secrets ?? [])],
  ];
  const schema = input?.schema.document;
  const accepted = schema ? jsonView("Schema", schema) : html.p({ class: "muted" }, "It declares no schema.");
  return [
    card(
      "Code",
      null,
      html.div({ class: "padded stack" }, about, settings.some(([, value]) => value) && facts(settings)),
    ),
    card("Input", null, html.div({ class: "padded" }, accepted)),
  ];
}
