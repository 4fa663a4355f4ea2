// What an operator can do to an instance.

import { may } from "../api/roles.js";
import { referenceOf } from "../api/workflows.js";
import { ACTIONS } from "../forms/actions.js";
import { openActionForm } from "../forms/bulk.js";
import { openEventForm, openRequestForm } from "../forms/event.js";
import { openRerunForm } from "../forms/rerun.js";
import { openStartForm } from "../forms/start.js";
import { Dialog } from "../ui/dialog.js";
import { html } from "../ui/dom.js";
import { goFrom, links } from "../ui/routes.js";
import { toast } from "../ui/toast.js";
import { button, capitalized, hasEnded } from "../ui/widgets.js";

/**
 * @typedef {object} Subject
 * @property {Page} page
 * @property {Api.Instance} instance
 * @property {boolean} [isCode]
 * @property {string[]} topTasks The names of those that a rerun can begin at.
 * @property {() => void} refresh
 */

/** @param {Subject} subject @param {string} action @param {Query} [options] */
async function act({ page, instance, refresh }, action, options) {
  /** @type {Api.Affected} */
  const { skipped = [], notes = [] } = await page.api.actOn(action, [instance], options);
  if (action === "purge" && !skipped.length) return goFrom(page, links.instances);
  refresh();
  if (skipped.length) throw new Error(`Nothing was done: the instance ${skipped[0].reason}.`);
  for (const note of notes) toast(`${capitalized(note)}.`, "suspended");
}

/** @param {Subject} subject @param {string} action */
function actionButton(subject, action) {
  const { effect, dismissal, isDestructive, appliesTo } = ACTIONS[action];
  const verb = capitalized(action);
  const submit = () => act(subject, action);
  const form = {
    title: `${verb} ${subject.instance.id}?`,
    content: html.p({}, effect),
    verb: `${verb} instance`,
    dismissal,
    isDestructive,
    submit,
  };
  return (
    appliesTo(subject.instance.status) && button(verb, isDestructive ? () => new Dialog(subject.page, form) : submit)
  );
}

/** @param {Subject} subject */
function repairButtons(subject) {
  const { page, instance, isCode, topTasks, refresh } = subject;
  const { status, resumable, error, outdated } = instance;
  const canMove = outdated && (resumable || !hasEnded(status));
  return [
    resumable && button("Resume", () => act(subject, "resume"), { icon: "play", kind: "primary" }),
    resumable && !!error && button("Resume with latest components", () => act(subject, "resume", { latest: true })),
    canMove && button("Migrate", () => openActionForm(page, "migrate", { instances: [instance], isCode }, refresh)),
    hasEnded(status) && topTasks.length > 0 && button("Rerun", () => openRerunForm(page, instance, topTasks, isCode)),
  ];
}

/** @param {Subject} subject */
function inputButtons({ page, instance, refresh }) {
  const { status, resumable, namespace, workflow, version, waitingFor } = instance;
  if (hasEnded(status)) {
    const reference = referenceOf({ namespace, name: workflow, version });
    return button("Start again", () => openStartForm(page, reference, instance), { icon: "retry" });
  }
  const isListening = waitingFor.some(({ waitsFor }) => waitsFor === "event") && !resumable;
  const look = { icon: "emit", kind: isListening ? "primary" : undefined };
  return [
    button("Send event", () => openEventForm(page, instance, refresh), look),
    button("Ask", () => openRequestForm(page, instance, refresh)),
  ];
}

/** The buttons that apply to the instance as it stands, and that the role allows. @param {Subject} subject */
export function actionButtons(subject) {
  const mayOperate = may(subject.page, "operate");
  const keepsASchedule = !subject.instance.namespace;
  return [
    mayOperate && repairButtons(subject),
    may(subject.page, "start") && !keepsASchedule && inputButtons(subject),
    mayOperate && ["suspend", "cancel", "terminate", "purge"].map((action) => actionButton(subject, action)),
  ];
}
