// What an operator can do to an instance.

import { instancePath, post } from "../api/client.js";
import { checked } from "../api/json.js";
import { openStartForm, referenceOf } from "../pages/start-form.js";
import { openDialog, reportFailure, toast } from "../ui/dialog.js";
import { html } from "../ui/dom.js";
import { links } from "../ui/routes.js";
import { button, capitalized, field, hasEnded } from "../ui/widgets.js";

/** @type {Record<string, {effect: string, isDestructive?: boolean, appliesTo: (status: string) => boolean}>} */
export const ACTIONS = {
  resume: {
    effect: "Work goes on, and what failed is repeated.",
    appliesTo: (status) => status === "suspended" || status === "faulted",
  },
  suspend: {
    effect: "Work holds where it is until it is resumed.",
    appliesTo: (status) => !hasEnded(status) && status !== "suspended",
  },
  cancel: {
    effect: "Work stops, completed tasks are compensated, and awaited children are cancelled too.",
    isDestructive: true,
    appliesTo: (status) => !hasEnded(status),
  },
  terminate: {
    effect: "Work ends at once. Nothing is compensated.",
    isDestructive: true,
    appliesTo: (status) => !hasEnded(status),
  },
  purge: { effect: "State and history are deleted for good.", isDestructive: true, appliesTo: hasEnded },
};

/** @param {Api.Instance} instance @param {() => void} refresh */
function openEventForm({ id, waitingFor }, refresh) {
  const awaited = [...new Set(waitingFor.flatMap(({ events }) => events))].filter((type) => type !== "*");
  const type = html.input({
    required: true,
    value: awaited[0],
    list: "awaited",
    autocomplete: "off",
    spellcheck: "false",
  });
  const source = html.input({ required: true, value: "windlass-console", spellcheck: "false" });
  const subject = html.input({ placeholder: "Optional", spellcheck: "false" });
  const data = html.textarea({ rows: 6, spellcheck: "false" }, "{}");
  // Drawn once, so that sending again after a lost answer is a duplicate.
  const eventId = crypto.getRandomValues(new BigUint64Array(2)).join("-");
  openDialog({
    title: "Send an event",
    verb: "Send",
    content: [
      field("Type", type),
      html.datalist(
        { id: "awaited" },
        awaited.map((value) => html.option({ value })),
      ),
      html.div({ class: "pair" }, field("Source", source), field("Subject", subject)),
      field("Data", data, "JSON, sent exactly as typed."),
    ],
    async submit() {
      const attributes = {
        id: eventId,
        type: type.value.trim(),
        source: source.value.trim(),
        subject: subject.value.trim() || undefined,
      };
      const text = data.value.trim();
      const body = `${JSON.stringify(attributes).slice(0, -1)}${text && `,"data":${checked(text, "The data")}`}}`;
      const { duplicate } = await post(`${instancePath(id)}/events`, {}, body);
      toast(duplicate ? "The event had already arrived." : "The event was sent.");
      refresh();
    },
  });
}

/** The buttons that apply to the instance as it stands. @param {Api.Instance} instance @param {() => void} refresh */
export function actionButtons(instance, refresh) {
  const { id, status, resumable, error, namespace, workflow, version, input } = instance;
  /** @param {string} action @param {Query} [options] */
  async function act(action, options) {
    await post(`${instancePath(id)}/${action}`, options);
    if (action === "purge") location.hash = links.instances();
    else refresh();
  }
  /** @param {string} action */
  function actionButton(action) {
    const { effect, isDestructive, appliesTo } = ACTIONS[action];
    const verb = capitalized(action);
    const ask = () =>
      openDialog({
        title: `${verb} ${id}?`,
        content: html.p({}, effect),
        verb: `${verb} instance`,
        isDestructive,
        submit: () => act(action),
      });
    return appliesTo(status) && button(verb, isDestructive ? ask : () => reportFailure(act(action)));
  }
  const isListening = instance.waitingFor.some(({ waitsFor }) => waitsFor === "event") && !resumable;
  const again = () => reportFailure(openStartForm(referenceOf({ namespace, name: workflow, version }), input));
  return [
    resumable && button("Resume", () => reportFailure(act("resume")), { icon: "play", kind: "primary" }),
    resumable &&
      !!error &&
      button("Resume with latest components", () => reportFailure(act("resume", { latest: true }))),
    hasEnded(status)
      ? button("Start again", again, { icon: "retry" })
      : button("Send event", () => openEventForm(instance, refresh), {
          icon: "emit",
          kind: isListening ? "primary" : undefined,
        }),
    ["suspend", "cancel", "terminate", "purge"].map(actionButton),
  ];
}
