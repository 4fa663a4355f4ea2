// Starts an instance.

import { get, post, workflowPath } from "../api/client.js";
import { checked, pretty } from "../api/json.js";
import { jsonView } from "../ui/data-view.js";
import { openDialog, reportFailure } from "../ui/dialog.js";
import { html, render } from "../ui/dom.js";
import { links } from "../ui/routes.js";
import { button, field } from "../ui/widgets.js";

/** @type {Record<string, unknown>} */
const BLANKS = { string: "", integer: 0, number: 0, boolean: false, array: [], null: null };

/** @param {{namespace: string, name: string, version: string}} workflow */
export const referenceOf = ({ namespace, name, version }) => `${namespace}.${name}@${version}`;

/** A value in the shape of a JSON Schema, to fill in. @param {any} schema @returns {unknown} */
function outline(schema) {
  const given = schema?.default ?? schema?.const ?? schema?.examples?.[0] ?? schema?.enum?.[0] ?? schema?.minimum;
  const [type] = [schema?.type].flat();
  if (given !== undefined) return given;
  if (type in BLANKS) return BLANKS[type];
  return Object.fromEntries(Object.entries(schema?.properties ?? {}).map(([name, member]) => [name, outline(member)]));
}

/** @param {string} [reference] @param {unknown} [given] The input to begin with. */
export async function openStartForm(reference, given) {
  /** @type {{workflows: Api.Workflow[]}} */
  const { workflows } = await get("workflows");
  if (!workflows.length) throw new Error("No workflow is deployed in this tenant.");
  const choice = html.select(
    {},
    workflows.map((workflow) => html.option({}, referenceOf(workflow))),
  );
  choice.selectedIndex = workflows.findIndex((workflow) => workflow.latest);
  if (reference) choice.value = reference;
  choice.required = true;
  const id = html.input({ placeholder: "Generated if empty", autocomplete: "off", spellcheck: "false" });
  const input = html.textarea({ rows: 9, spellcheck: "false" }, given !== undefined && pretty(given));
  const schema = html.div();
  function describeInput() {
    const inputSchema = workflows[choice.selectedIndex]?.inputSchema;
    // Only the default changes, so what has been typed stays.
    if (given === undefined) input.defaultValue = pretty(outline(inputSchema));
    render(
      schema,
      !!inputSchema && html.details({}, html.summary({}, "What it accepts"), jsonView("Schema", inputSchema)),
    );
  }
  choice.onchange = describeInput;
  describeInput();
  openDialog({
    title: "Start an instance",
    verb: "Start",
    content: [
      field("Workflow", choice),
      field("Id", id, "The same id with the same input is the same instance."),
      field("Input", input, "JSON, sent exactly as typed."),
      schema,
    ],
    async submit() {
      const body = checked(input.value.trim() || "{}", "The input");
      const started = await post(`${workflowPath(choice.value)}/instances`, { id: id.value.trim() }, body);
      location.hash = links.instance(started.id);
    },
  });
}

/** @param {string} [reference] */
export const startButton = (reference) =>
  button("Start instance", () => reportFailure(openStartForm(reference)), { icon: "play", kind: "primary" });
