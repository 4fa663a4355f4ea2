// Sends an instance an event, or a request that it answers.

import { freshKey, instancePath, isInDoubt } from "../api/client.js";
import { checked } from "../api/json.js";
import { mayRead } from "../api/roles.js";
import { needsView } from "../instance/inbox.js";
import { jsonView } from "../ui/data-view.js";
import { Dialog, STAY_OPEN } from "../ui/dialog.js";
import { html, render } from "../ui/dom.js";
import { toast } from "../ui/toast.js";
import { facts, field, textInput } from "../ui/widgets.js";

const REQUEST_WAIT = "20s";

/** @param {Api.Instance} instance */
function eventFields({ waitingFor }) {
  const awaited = [...new Set(waitingFor.flatMap(({ events }) => events))].filter((type) => type !== "*");
  const needs = waitingFor.flatMap((active) => active.needs).slice(0, 5);
  const type = textInput({ required: true, value: awaited[0], list: "awaited" });
  const source = textInput({ required: true, value: "windlass-console" });
  const subject = textInput({ placeholder: "Optional" });
  const data = html.textarea({ rows: 6, spellcheck: "false" }, "{}");
  const content = [
    needs.length > 0 && facts([["It waits for", needsView(needs)]]),
    field("Type", type),
    html.datalist(
      { id: "awaited" },
      awaited.map((value) => html.option({ value })),
    ),
    html.div({ class: "pair" }, field("Source", source), field("Subject", subject)),
    field("Data", data, "JSON, sent exactly as typed."),
  ];
  /** @param {string} id */
  function asJson(id) {
    const attributes = {
      id,
      type: type.value.trim(),
      source: source.value.trim(),
      subject: subject.value.trim() || undefined,
    };
    const text = data.value.trim();
    return `${JSON.stringify(attributes).slice(0, -1)}${text && `,"data":${checked(text, "The data")}`}}`;
  }
  return { content, asJson };
}

/** @param {Page} page @param {string} id @param {string} eventId */
async function sayWhatBecameOf({ api, access }, id, eventId) {
  /** @type {{letters: Api.Letter[]} | undefined} */
  const inbox = mayRead(access) ? await api.get(`${instancePath(id)}/inbox`).catch(() => undefined) : undefined;
  const letter = inbox?.letters.find(({ event }) => event?.id === eventId);
  if (!letter) return toast("The event was delivered.", "pending");
  toast(`The event waits in the inbox: ${letter.objections[0]?.reason ?? "nothing listens now"}.`, "suspended");
}

/** @param {Page} page @param {Api.Instance} instance @param {() => void} refresh */
export function openEventForm(page, instance, refresh) {
  const { content, asJson } = eventFields(instance);
  const eventId = freshKey();
  async function submit() {
    const { duplicate } = await page.api.post(`${instancePath(instance.id)}/events`, {}, asJson(eventId));
    refresh();
    if (duplicate) toast("The event had already arrived.", "pending");
    else sayWhatBecameOf(page, instance.id, eventId);
  }
  new Dialog(page, { title: "Send an event", verb: "Send", content, submit });
}

/** @param {Page} page @param {Api.Instance} instance @param {() => void} refresh */
export function openRequestForm(page, instance, refresh) {
  const { content, asJson } = eventFields(instance);
  const outcome = html.div({ role: "status" });
  // It stays the same until the request's fate is known, so that asking again gets that request's answer.
  let requestId = freshKey();
  async function submit() {
    render(outcome);
    const body = asJson(requestId);
    const answer = await page.api
      .post(`${instancePath(instance.id)}/requests`, { wait: REQUEST_WAIT }, body)
      .catch((error) => {
        if (!isInDoubt(error)) requestId = freshKey();
        throw error;
      });
    refresh();
    if (answer.taken) {
      render(outcome, "The request was taken, and has no answer yet. Ask again to wait for that answer.");
    } else {
      render(outcome, jsonView("Reply", answer.reply));
      requestId = freshKey();
    }
    return STAY_OPEN;
  }
  new Dialog(page, { title: "Ask the instance", verb: "Ask", content: [content, outcome], submit });
}
