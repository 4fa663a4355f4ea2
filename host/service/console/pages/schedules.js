// Schedules: whether each starts runs, and when next.

import { instancePath } from "../api/client.js";
import { asText } from "../api/json.js";
import { may } from "../api/roles.js";
import { html } from "../ui/dom.js";
import { links } from "../ui/routes.js";
import { clock, relative } from "../ui/time.js";
import { badge, button, card, table } from "../ui/widgets.js";

const TONES = { active: "completed", paused: "suspended", stopped: "cancelled" };

/** @param {Api.Schedule} schedule */
function times({ schedule, timezone }) {
  const parts = Object.entries(schedule).map(([kind, value]) =>
    kind === "on" ? "on events" : `${kind} ${asText(value)}`,
  );
  return [html.code({}, parts.join(", ")), html.small({}, timezone)];
}

/** @param {Api.Schedule} schedule */
function standing({ state, nextRun }) {
  return [
    badge(TONES[state], state),
    state === "stopped" && html.small({}, "until it is resumed or changed"),
    nextRun &&
      html.small({}, "next run: ", relative(nextRun), html.span({ class: "wide-only" }, ", at ", clock(nextRun))),
  ];
}

/** @param {Page} page @param {Api.Schedule[]} schedules @param {() => void} refresh */
export function schedulesCard(page, schedules, refresh) {
  /** @param {Api.Schedule} schedule */
  function toggle({ id, state }) {
    const [label, action] = state === "active" ? ["Pause", "suspend"] : ["Resume", "resume"];
    const act = () => page.api.post(`${instancePath(id)}/${action}`).then(refresh);
    return may(page, "operate") && button(label, act);
  }
  const list = table(
    schedules,
    [
      ["Schedule", (row) => [html.a({ href: links.instance(row.id) }, row.workflow), html.div({}, times(row))]],
      ["State", standing],
      [html.span({ class: "unseen" }, "Actions"), toggle, "number"],
    ],
    ({ id }) => id,
  );
  return schedules.length > 0 && card("Schedules", null, list);
}
