// History as it was recorded: log lines, and every entry page by page.

import { asText } from "../api/json.js";
import { html } from "../ui/dom.js";
import { clock } from "../ui/time.js";
import { button, count, table, taskName } from "../ui/widgets.js";

export const PAGE_SIZE = 100;
const MOST_LINES = 1000;

/** @param {Api.Entry[]} entries */
export function logLines(entries) {
  const logged = entries.filter(({ event }) => event === "logged" || event === "progress");
  const lines = logged.slice(-MOST_LINES).map(({ at, event, task, data }) => {
    const [level, message] = event === "logged" ? [data.level, data.message ?? data.start] : [event, data];
    return html.div(
      { "data-level": asText(level) },
      html.span({ class: "muted" }, clock(at), ` ${taskName(task ?? "")} `),
      html.b({}, asText(level)),
      ` ${asText(message)}`,
    );
  });
  const caption = logged.length > MOST_LINES ? `The last ${count(MOST_LINES)} log lines` : "Log";
  return (
    lines.length > 0 &&
    html.figure({ class: "data log", "aria-label": "Log" }, html.figcaption({}, caption), html.pre({}, lines))
  );
}

/**
 * @param {Api.Entry[]} entries
 * @param {number} total
 * @param {(from?: number) => unknown} turnTo With no index, to the end, and staying there as it grows.
 */
export function historyTable(entries, total, turnTo) {
  const [first] = entries;
  // One entry stands for all that were dropped, and has the position of the last of them.
  const from = first.position - (first.event === "dropped" ? first.data.count - 1 : 0);
  const end = entries[entries.length - 1].position + 1;
  /** @param {unknown} data */
  function preview(data) {
    const text = data === null ? "" : JSON.stringify(data);
    return text.length > 40
      ? html.details({}, html.summary({}, html.code({}, `${text.slice(0, 32)}…`)), html.code({}, text))
      : html.code({}, text);
  }
  return [
    html.div(
      { class: "pager padded" },
      html.span({ class: "muted" }, `${count(from + 1)} to ${count(end)} of ${count(total)}`),
      button("First", () => turnTo(0), { disabled: from === 0 }),
      button("Earlier", () => turnTo(first.event === "dropped" ? 0 : Math.max(0, from - PAGE_SIZE)), {
        disabled: from === 0,
      }),
      button("Later", () => turnTo(end + PAGE_SIZE < total ? end : undefined), { disabled: end >= total }),
      button("Last", () => turnTo(), { disabled: end >= total }),
    ),
    table(entries, [
      ["Time", ({ at }) => clock(at), "moment muted"],
      ["Event", ({ event, by }) => [event, by && html.small({}, `by ${by}`)], "unbroken"],
      ["Task", ({ task }) => task && html.span({ title: task }, taskName(task))],
      ["Data", ({ data }) => preview(data), "half"],
    ]),
  ];
}
