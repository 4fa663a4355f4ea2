// The top of an instance's page: who it is, and what it waits for or what stopped it.

import { problemView } from "../ui/data-view.js";
import { html } from "../ui/dom.js";
import { age } from "../pages/instances.js";
import { links } from "../ui/routes.js";
import { relative } from "../ui/time.js";
import { badge, facts, hasEnded, pageHeader, taskName } from "../ui/widgets.js";
import { actionButtons } from "./actions.js";

const MOST_WAITS = 4;

/** @param {Api.ActiveTask} active @returns {Child} */
function waitText({ waitsFor, activity, until, attempt, child, events }) {
  const due = until && relative(until);
  const deadline = due && [", and times out ", due];
  switch (waitsFor) {
    case "call":
      return ["is calling ", html.code({}, activity), deadline];
    case "timer":
      return ["wakes ", due];
    case "retry":
      return [`makes attempt ${attempt} `, due];
    case "event":
      return ["waits for ", html.code({}, events.join(", ") || "an event"), deadline];
    case "child":
      return ["waits for its child ", child && html.a({ class: "id", href: links.instance(child) }, child), deadline];
    case "operator":
      return "waits to be resumed";
    default:
      return "is about to go on";
  }
}

/** @param {string} tone @param {string} label @param {Child[]} content */
const notice = (tone, label, ...content) =>
  html.section({ class: "notice", "data-tone": tone, "aria-label": label, "data-key": label }, content);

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

/** @param {Api.Instance} instance @param {() => void} refresh */
export function summary(instance, refresh) {
  const { id, status, namespace, workflow, version, parent, ownerId, ownedUntil, createdAt, updatedAt, hasMail } =
    instance;
  // The instance that keeps a schedule has no namespace, and the id `$schedule.NAMESPACE.NAME`.
  const name = namespace ? `${namespace}.${workflow}` : id.slice(workflow.length + 1);
  return [
    pageHeader([html.span({}, id), " ", badge(status)], null, actionButtons(instance, refresh)),
    facts([
      namespace
        ? ["Workflow", html.a({ href: links.workflow(`${name}@${version}`) }, `${name} ${version}`)]
        : ["Schedule of", html.a({ href: links.workflow(name) }, name)],
      ["Parent", parent && html.a({ class: "id", href: links.instance(parent) }, parent)],
      ["Started", relative(createdAt)],
      ["Duration", age(instance)],
      ["Last saved", relative(updatedAt)],
      [
        "Owner",
        !hasEnded(status) && (ownerId && ownedUntil ? [ownerId, ", lease ends ", relative(ownedUntil)] : "None"),
      ],
      ["Inbox", hasMail && !hasEnded(status) && "A command or event waits for a host"],
    ]),
    standing(instance),
  ];
}
