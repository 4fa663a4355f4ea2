// An instance's own data, and the values of its queries.

import { jsonView } from "../ui/data-view.js";
import { html } from "../ui/dom.js";

/**
 * @param {Api.Instance} instance @param {import("./lookups.js").Lookups} lookups
 * @param {boolean} [isCode] Then its context is only where its labels and queries are kept.
 */
export function dataView({ input, output, context, queries, status }, lookups, isCode) {
  const answers = queries.map((name) => {
    const answer = lookups.answers.get(name);
    if (answer?.failure) return html.p({ class: "error" }, `Query ${name}: ${answer.failure}`);
    return answer && jsonView(`Query ${name}`, answer.value);
  });
  return html.div(
    { class: "padded stack" },
    jsonView("Input", input),
    status === "completed" && jsonView("Output", output),
    !isCode && jsonView("Context", context),
    answers,
  );
}
