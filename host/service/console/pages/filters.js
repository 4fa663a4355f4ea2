// The selector of the command line, as a form. It lives in the address, so a filtered list can be linked to.

import { instancePath } from "../api/client.js";
import { labelOf, readWorkflows } from "../api/workflows.js";
import { html } from "../ui/dom.js";
import { goFrom, links } from "../ui/routes.js";
import { reportFailure } from "../ui/toast.js";
import { STATUSES, capitalized, field, option, textInput } from "../ui/widgets.js";

const FIELDS = /** @type {const} */ ([
  ["workflow", "Workflow", "Any"],
  ["task", "Task", "Name or path"],
  ["errorType", "Error type", "Such as timeout"],
  ["since", "Started since (UTC)", "2h or 2027-01-31"],
  ["before", "Started before (UTC)", "2h or 2027-01-31"],
]);
const SINGLE = ["status", "exact", ...FIELDS.map(([name]) => name)];
const REPEATED = ["label", "after"];

/** Why the address is no filter. To pass over a part of it would widen the selection. @param {URLSearchParams} query */
export function flawIn(query) {
  for (const [name, value] of query) {
    if (![...SINGLE, ...REPEATED, "tenant"].includes(name)) return `The address has an unknown parameter, \`${name}\`.`;
    if (!value) return `The parameter \`${name}\` in the address is empty.`;
    if (query.getAll(name).length > 1 && !REPEATED.includes(name)) return `The address has \`${name}\` more than once.`;
  }
}

/** @param {URLSearchParams} query */
export const filterOf = (query) =>
  /** @type {Filter} */ ({
    ...Object.fromEntries(SINGLE.map((name) => [name, query.get(name) ?? ""])),
    label: query.getAll("label"),
  });

/** @param {Page} page */
export function openById(page) {
  const input = textInput({ "aria-label": "Open by id", placeholder: "Open by id", required: true });
  /** @param {string} id */
  const find = (id) => page.api.get(instancePath(id));
  async function open() {
    const { id } = await find(input.value).catch(() => find(input.value.trim()));
    goFrom(page, () => links.instance(id));
  }
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    reportFailure(open());
  }
  return html.form({ onsubmit }, input);
}

/** @param {Page} page */
function workflowNames(page) {
  const suggestions = html.datalist({ id: "workflow-names" });
  readWorkflows(page).then(
    (workflows) => suggestions.append(...[...new Set(workflows.map(labelOf))].map((value) => html.option({ value }))),
    // The list itself reports a server that is down.
    () => {},
  );
  return suggestions;
}

/** @param {string} statuses @param {(statuses: string) => void} apply */
function statusChips(statuses, apply) {
  const chosen = statuses.split(",").flatMap((status) => status.trim() || []);
  const chips = STATUSES.map((status) => {
    const isChosen = chosen.includes(status);
    const onclick = () => apply((isChosen ? chosen.filter((other) => other !== status) : [...chosen, status]).join());
    return html.button(
      { id: `status-${status}`, class: "chip dotted", "data-tone": status, "aria-pressed": isChosen, onclick },
      capitalized(status),
    );
  });
  return html.div({ class: "actions", role: "group", "aria-label": "Status" }, chips);
}

/** @param {Page} page @param {Filter} filter @param {(differs: boolean) => void} onEdit Whether the form now differs from the list. */
export function filterBar(page, filter, onEdit) {
  const inputs = FIELDS.map(([name, , placeholder]) =>
    textInput({ id: `filter-${name}`, name, placeholder, value: filter[name] }),
  );
  const labels = [...filter.label, ""].map((value, index) =>
    textInput({ id: `filter-label-${index}`, placeholder: "name=value", value }),
  );
  const exact = html.input({ type: "checkbox", checked: filter.exact === "true" });
  const suggestions = workflowNames(page);
  inputs[0].setAttribute("list", suggestions.id);

  /** @param {string} status */
  const typedAddress = (status) =>
    links.instances({
      status,
      ...Object.fromEntries(inputs.map(({ name, value }) => [name, value.trim()])),
      label: labels.map(({ value }) => value.trim()),
      exact: exact.checked,
    });
  /** @param {string} status */
  const apply = (status) => goFrom(page, () => typedAddress(status));
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    apply(filter.status);
  }
  const applied = typedAddress(filter.status);
  return html.search(
    { class: "stack" },
    html.div({ class: "spread" }, statusChips(filter.status, apply), openById(page)),
    html.form(
      { class: "filters", onsubmit, oninput: () => onEdit(typedAddress(filter.status) !== applied) },
      FIELDS.map(([, label], index) => field(label, inputs[index])),
      labels.map((input, index) => field(index ? "And label" : "Label", input)),
      html.button({ id: "filter" }, "Filter"),
      exact.checked && option("Exactly this task and error, where an empty field stands for none", exact),
      suggestions,
    ),
  );
}
