// The top of an instance's page: who it is, and what it waits for or what stopped it.

import { asText } from "../api/json.js";
import { problemView } from "../ui/data-view.js";
import { html } from "../ui/dom.js";
import { links } from "../ui/routes.js";
import { age, clock, relative } from "../ui/time.js";
import { badge, facts, hasEnded, instanceLink, notice, pageHeader, plural, tags, taskName } from "../ui/widgets.js";
import { actionButtons } from "./actions.js";
import { inboxNotice, needsView } from "./inbox.js";

const MOST_WAITS = 4;

/** @param {Api.ActiveTask} active @returns {Child} */
function waitText({ waitsFor, activity, until, attempt, child, events, needs }) {
  const due = until && relative(until);
  const deadline = due && [", and times out ", due];
  switch (waitsFor) {
    case "call":
      return ["is calling ", html.code({}, activity), deadline];
    case "capacity":
      return ["waits for its turn to call ", html.code({}, activity)];
    case "timer":
      return ["wakes ", due];
    case "retry":
      return [`makes attempt ${attempt} `, due];
    case "event":
      return ["waits for ", needs.length ? needsView(needs) : html.code({}, events.join(", ") || "an event"), deadline];
    case "child":
      return ["waits for its child ", child && instanceLink(child), deadline];
    case "operator":
      return "waits to be resumed";
    case "start":
      return ["begins ", due];
    case "queue":
      return "waits for its turn in its queue";
    default:
      return "is about to go on";
  }
}

/** @param {Api.Instance} instance */
function standing({ status, error, blocked, waitingFor }) {
  if (blocked) return notice("suspended", "Blocked", html.p({}, html.b({}, "No host can run it: "), blocked));
  if (error) return status !== "cancelled" && notice("faulted", "Error", problemView(error));
  if (hasEnded(status) || !waitingFor.length) return null;
  return notice(
    status,
    "Now",
    waitingFor
      .slice(0, MOST_WAITS)
      .map((active) => html.p({}, html.b({}, taskName(active.task)), " ", waitText(active))),
    waitingFor.length > MOST_WAITS && html.p({ class: "muted" }, "More tasks are under way; the diagram shows them."),
    status === "suspended" && html.p({ class: "muted" }, "Nothing goes on until the instance is resumed."),
  );
}

/** @param {Api.Instance} instance @param {Api.Entry[]} entries */
function windingUpNotice({ status, windingUp }, entries) {
  if (!windingUp || hasEnded(status)) return null;
  const cause = entries.some(({ event }) => event === "cancelRequested") ? "It is being cancelled." : "It is stopping.";
  return notice(
    "suspended",
    "Stopping",
    html.p({}, html.b({}, cause), " It ends once the calls under way and its undo handlers have."),
  );
}

/** @param {Api.Entry[]} entries */
function skippedUndoNotice(entries) {
  const skipped = entries.findLast(({ event }) => event === "compensationSkipped");
  if (!skipped) return null;
  const detail = ` It was terminated, so ${plural(skipped.data.count, "undo handler")} did not run to the end.`;
  return notice("faulted", "Not undone", html.p({}, html.b({}, "Compensation was skipped."), detail));
}

/** Each leads to the instances that have it too. @param {Api.Instance} instance */
function labelLinks({ labels }) {
  const pairs = Object.entries(labels).flatMap(([name, values]) =>
    [values].flat().map((value) => `${name}=${asText(value)}`),
  );
  return tags(pairs.map((label) => html.a({ href: links.instances({ label }) }, label)));
}

/** @param {Api.Instance} instance @param {Api.Entry[]} entries */
function about(instance, entries) {
  const { id, status, namespace, workflow, version, parent, ownerId, ownedUntil, previousRun, rerunOf } = instance;
  // The instance that keeps a schedule has no namespace, and the id `$schedule.NAMESPACE.NAME`.
  const name = namespace ? `${namespace}.${workflow}` : id.slice(workflow.length + 1);
  const owner = ownerId && ownedUntil ? [ownerId, ", lease ends ", relative(ownedUntil)] : "None";
  const outdated = instance.outdated && [" ", badge("pending", "deployed again since")];
  return facts([
    namespace
      ? ["Workflow", [html.a({ href: links.workflow(`${name}@${version}`) }, `${name} ${version}`), outdated]]
      : ["Schedule of", html.a({ href: links.workflow(name) }, name)],
    ["Parent", parent && instanceLink(parent)],
    ["Run", instance.run > 1 && [instance.run, previousRun && [", after ", instanceLink(previousRun)]]],
    ["Rerun of", rerunOf && instanceLink(rerunOf)],
    ["Reruns", tags(instance.reruns.map(instanceLink))],
    ["Started", clock(instance.createdAt)],
    ["Started by", entries[0]?.position === 0 && entries[0].by],
    ["Duration", age(instance)],
    ["Last saved", relative(instance.updatedAt)],
    ["Owner", !hasEnded(status) && owner],
    ["Labels", labelLinks(instance)],
  ]);
}

/** @param {import("./actions.js").Subject} subject @param {Api.Entry[]} entries @param {Api.Letter[]} letters */
export function summary(subject, entries, letters) {
  const { instance } = subject;
  return [
    pageHeader([html.span({}, instance.id), " ", badge(instance.status)], null, actionButtons(subject)),
    about(instance, entries),
    windingUpNotice(instance, entries),
    skippedUndoNotice(entries),
    standing(instance),
    inboxNotice(letters),
  ];
}
