// The selector of the command line, as a form. It lives in the address, so a filtered list can be linked to.

import { get, instancePath } from "../api/client.js";
import { reportFailure } from "../ui/dialog.js";
import { html } from "../ui/dom.js";
import { links } from "../ui/routes.js";
import { STATUSES, capitalized, field } from "../ui/widgets.js";

const FIELDS = [
  ["workflow", "Workflow", "Any"],
  ["task", "Task", "Name or path"],
  ["errorType", "Error type", "Such as timeout"],
  ["since", "Started since", "2h or 2027-01-31"],
  ["before", "Started before", "2h or 2027-01-31"],
];

/** @param {URLSearchParams} query @returns {Record<string, string>} */
export const filterOf = (query) =>
  Object.fromEntries(["status", ...FIELDS.map(([name]) => name)].map((name) => [name, query.get(name) ?? ""]));

function openById() {
  const input = html.input({
    "aria-label": "Open by id",
    placeholder: "Open by id",
    required: true,
    spellcheck: "false",
  });
  async function open() {
    const { id } = await get(instancePath(input.value)).catch(() => get(instancePath(input.value.trim())));
    location.hash = links.instance(id);
  }
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    reportFailure(open());
  }
  return html.form({ onsubmit }, input);
}

/** @param {Record<string, string>} filter @param {AbortSignal} signal */
export function filterBar(filter, signal) {
  const inputs = FIELDS.map(([name, , placeholder]) =>
    html.input({
      id: `filter-${name}`,
      name,
      placeholder,
      value: filter[name],
      autocomplete: "off",
      spellcheck: "false",
    }),
  );
  /** @param {string} status */
  function apply(status) {
    location.hash = links.instances({
      status,
      ...Object.fromEntries(inputs.map(({ name, value }) => [name, value.trim()])),
    });
  }
  const chosen = filter.status.split(",").filter(Boolean);
  const chips = STATUSES.map((status) => {
    const isChosen = chosen.includes(status);
    const onclick = () => apply((isChosen ? chosen.filter((other) => other !== status) : [...chosen, status]).join());
    return html.button(
      { id: `status-${status}`, class: "chip dotted", "data-tone": status, "aria-pressed": isChosen, onclick },
      capitalized(status),
    );
  });
  const suggestions = html.datalist({ id: "workflow-names" });
  inputs[0].setAttribute("list", suggestions.id);
  get("workflows", {}, signal).then(
    (/** @type {{workflows: Api.Workflow[]}} */ { workflows }) => {
      const latest = workflows.filter((workflow) => workflow.latest);
      suggestions.append(...latest.map(({ namespace, name }) => html.option({ value: `${namespace}.${name}` })));
    },
    // The list itself reports a server that is down.
    () => {},
  );
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    apply(filter.status);
  }
  return html.search(
    { class: "stack" },
    html.div(
      { class: "spread" },
      html.div({ class: "actions", role: "group", "aria-label": "Status" }, chips),
      openById(),
    ),
    html.form(
      { class: "filters", onsubmit },
      FIELDS.map(([, label], index) => field(label, inputs[index])),
      html.button({ id: "filter" }, "Filter"),
      suggestions,
    ),
  );
}
