// What has been sent to an instance and not been taken, and what its listeners still need.

import { asText } from "../api/json.js";
import { jsonView } from "../ui/data-view.js";
import { html } from "../ui/dom.js";
import { relative } from "../ui/time.js";
import { count, empty, notice, plural, taskName } from "../ui/widgets.js";

const MOST_NOTICED = 3;
const MOST_LISTED = 100;

/** @param {Api.Need} need */
function needText({ with: attributes, correlate }) {
  const tests = Object.entries(attributes).map(([name, value]) =>
    name === "type" ? asText(value) : `${name}: ${asText(value)}`,
  );
  const correlations = Object.values(correlate).flatMap(({ from, expect }) =>
    expect === null ? [] : `${from} = ${JSON.stringify(expect)}`,
  );
  return [...tests, ...correlations].join(", ") || "any event";
}

/** The filters that have no event yet. @param {Api.Need[]} needs */
export const needsView = (needs) => needs.map((need, index) => [index > 0 && "; ", html.code({}, needText(need))]);

/** @param {Api.Letter} letter */
function letterText({ kind, at, by, event, objections }) {
  const arrival = [by && ` by ${by}`, " ", relative(at)];
  if (!event) return html.p({}, html.b({}, kind), " was asked for", arrival, ", and waits for a host to carry it out.");
  const reasons = objections.map(({ task, reason }) => html.small({}, `${taskName(task)}: ${reason}`));
  return html.p(
    {},
    `The ${kind} `,
    html.code({}, asText(event.type)),
    " was sent",
    arrival,
    ", and has not been taken.",
    reasons.length ? reasons : html.small({}, "Nothing listens now."),
  );
}

/** Commands come first. @param {Api.Letter[]} letters */
export function inboxNotice(letters) {
  const ordered = letters.toSorted((a, b) => Number(Boolean(a.event)) - Number(Boolean(b.event)));
  const more = letters.length - MOST_NOTICED;
  return (
    letters.length > 0 &&
    notice(
      "suspended",
      "In the inbox",
      ordered.slice(0, MOST_NOTICED).map(letterText),
      more > 0 && html.p({ class: "muted" }, `The Inbox tab has ${count(more)} more.`),
    )
  );
}

/** @param {Api.Letter[]} letters */
export function inboxView(letters) {
  if (!letters.length)
    return empty("The inbox is empty", "Events that no task has taken yet show here, with the reason.");
  return html.div(
    { class: "padded stack" },
    letters.length > MOST_LISTED &&
      html.p({ class: "muted" }, `The first ${MOST_LISTED} of ${plural(letters.length, "letter")}`),
    letters
      .slice(0, MOST_LISTED)
      .map((letter) =>
        html.div(
          {},
          letterText(letter),
          letter.event && html.details({}, html.summary({}, "As JSON"), jsonView("Event", letter.event)),
        ),
      ),
  );
}
