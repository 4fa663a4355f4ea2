// Starts an instance.

import { freshKey, isInDoubt, workflowPath } from "../api/client.js";
import { checked, pretty } from "../api/json.js";
import { may, mayRead } from "../api/roles.js";
import { readWorkflows, referenceOf } from "../api/workflows.js";
import { jsonView } from "../ui/data-view.js";
import { Dialog, STAY_OPEN } from "../ui/dialog.js";
import { html, render } from "../ui/dom.js";
import { goFrom, links } from "../ui/routes.js";
import { toast } from "../ui/toast.js";
import { button, field, instanceLink, notice, option, textInput } from "../ui/widgets.js";
import { outline } from "./outline.js";

/** @param {Api.Instance} instance */
const nothingStarted = ({ id, status }) =>
  notice(
    "suspended",
    "Not started",
    html.p({}, "Nothing was started: ", instanceLink(id), ` exists, and is ${status}.`),
  );

/** A role that cannot list the workflows types the name. @param {Page} page @param {string} [reference] */
async function workflowChoice(page, reference) {
  if (!mayRead(page.access)) {
    const value = reference ?? page.access.workflows?.[0];
    return { workflows: [], choice: textInput({ required: true, placeholder: "NAMESPACE.NAME", value }) };
  }
  const workflows = await readWorkflows(page);
  if (!workflows.length) throw new Error("No workflow is deployed in this tenant.");
  const choice = html.select(
    { required: true },
    workflows.map((workflow) => html.option({}, referenceOf(workflow))),
  );
  choice.selectedIndex = workflows.findIndex((workflow) => workflow.latest);
  if (reference) choice.value = reference;
  return { workflows, choice };
}

/** @param {Page} page @param {string} [reference] @param {Api.Instance} [earlier] The instance to start again. */
export async function openStartForm(page, reference, earlier) {
  const { workflows, choice } = await workflowChoice(page, reference);
  const id = textInput({ placeholder: "Generated if empty" });
  const at = textInput({ placeholder: "Now, 2h or 2027-01-31" });
  const reuse = html.input({ type: "checkbox", checked: Boolean(earlier) });
  const input = html.textarea({ rows: 9, spellcheck: "false" }, earlier && pretty(earlier.input));
  const schema = html.div();
  const outcome = html.div();
  const headers = { "idempotency-key": freshKey() };
  let mayHaveStarted = false;

  function describeInput() {
    const inputSchema = workflows.find((workflow) => referenceOf(workflow) === choice.value)?.inputSchema;
    // Only the default changes, so what has been typed stays.
    if (!earlier) input.defaultValue = pretty(outline(inputSchema));
    render(
      schema,
      !!inputSchema && html.details({}, html.summary({}, "What it accepts"), jsonView("Schema", inputSchema)),
    );
  }

  async function submit() {
    render(outcome);
    const body = checked(input.value.trim() || "{}", "The input");
    const chosenId = id.value.trim();
    const query = { id: chosenId, at: at.value.trim(), reuse: chosenId && reuse.checked && "ended" };
    const path = `${workflowPath(choice.value.trim())}/instances`;
    const answer = await page.api.send("POST", path, query, { body, headers }).catch((error) => {
      if (!isInDoubt(error)) throw error;
      mayHaveStarted = true;
      throw new Error(`${error.message}\nIt is safe to press Start again: this form starts only one instance.`);
    });
    const isNew = answer.status === 201;
    if (!isNew && chosenId && !mayHaveStarted) {
      render(outcome, nothingStarted(answer.body));
      return STAY_OPEN;
    }
    if (!isNew) toast("It had been started already.", "pending");
    goFrom(page, () => links.instance(answer.body.id));
  }

  choice.onchange = describeInput;
  describeInput();
  const content = [
    field("Workflow", choice),
    html.div({ class: "pair" }, field("Id", id), field("Begin at (UTC)", at)),
    option("Begin a new run if the last one with this id has ended", reuse),
    field("Input", input, "JSON, sent exactly as typed."),
    schema,
    outcome,
  ];
  new Dialog(page, { title: "Start an instance", verb: "Start", content, submit });
}

/** @param {Page} page @param {string} [reference] */
export const startButton = (page, reference) =>
  may(page, "start") &&
  button("Start instance", () => openStartForm(page, reference), { icon: "play", kind: "primary" });
