// The list of instances, newest first.

import { may } from "../api/roles.js";
import { bulkButtons } from "../forms/bulk.js";
import { startButton } from "../forms/start.js";
import { html, render } from "../ui/dom.js";
import { poll } from "../ui/poll.js";
import { links } from "../ui/routes.js";
import { age, relative } from "../ui/time.js";
import { badge, button, count, empty, instanceLink, pageHeader, plural, table, taskName } from "../ui/widgets.js";
import { filterBar, filterOf, flawIn } from "./filters.js";

const PAGE_SIZE = 50;

/** @param {Api.Summary} instance */
const position = ({ status, task, errorType, blocked }) => [
  task && html.span({ title: task }, taskName(task)),
  status !== "cancelled" && (errorType ?? blocked) && html.small({ class: "error" }, errorType ?? blocked),
];

/** @param {Api.Summary} instance */
const workflowOf = ({ namespace, workflow, version }) => [
  namespace && `${namespace}.`,
  `${workflow} `,
  html.span({ class: "muted" }, version),
];

/** @type {[Child, (row: Api.Summary) => Child, string?][]} */
const COLUMNS = [
  [
    "Instance",
    (row) => [
      instanceLink(row.id),
      html.small({ class: "narrow-only" }, workflowOf(row), " · ", relative(row.createdAt)),
    ],
  ],
  ["Status", ({ status, hasMail }) => [badge(status), hasMail && html.small({}, "a command or event waits")]],
  ["Workflow", workflowOf, "wide-only"],
  ["At task", position, "wide-only"],
  ["Started", ({ createdAt }) => relative(createdAt), "number wide-only"],
  ["Duration", age, "number wide-only"],
];

const clearFilters = () => html.a({ href: links.instances() }, "Clear the filters");

/** @param {Page} page */
export function instancesPage(page) {
  const flaw = flawIn(page.query);
  if (!flaw) return showList(page);
  const refusal = html.p({ class: "failure", role: "alert" }, flaw);
  page.root.append(html.div({ class: "stack" }, pageHeader("Instances"), refusal, html.p({}, clearFilters())));
}

/** @param {Page} page */
function showList(page) {
  const filter = filterOf(page.query);
  const isFiltered = Object.values(filter).flat().some(Boolean);
  /** The cursor of each page after the first, up to the one shown. */
  const cursors = page.query.getAll("after");
  /** @type {Api.InstancePage | undefined} */
  let shown;
  /** @type {Set<string>} */
  const picked = new Set();
  let isAllPicked = false;
  let isFilterEdited = false;
  const list = html.section({ class: "card", "aria-label": "Instances" });

  /** @param {string[]} ids @param {boolean} isPicked */
  function pick(ids, isPicked) {
    for (const id of ids) picked[isPicked ? "add" : "delete"](id);
    isAllPicked = false;
    draw();
  }

  /** The form no longer describes the list, so nothing can be selected. @param {boolean} differs */
  function onFilterEdit(differs) {
    isFilterEdited = differs;
    pick([...picked], false);
  }

  /** @param {string} label @param {string[]} ids */
  function checkbox(label, ids) {
    const checked = ids.length > 0 && ids.every((id) => picked.has(id));
    const onchange = () => pick(ids, !checked);
    return html.input({ type: "checkbox", "aria-label": label, checked, disabled: isFilterEdited, onchange });
  }

  function startAfresh() {
    pick([...picked], false);
    refresh();
  }

  /** @param {Api.InstancePage} listed */
  function selectionBar({ instances, total }) {
    if (isFilterEdited) return html.strong({}, "The filter has changed. Press Filter to apply it.");
    if (!picked.size) {
      const hint = may(page, "operate") && html.span({ class: "muted" }, "Select some to act on them at once.");
      return [html.strong({}, plural(total, "instance")), hint];
    }
    function pickAll() {
      for (const { id } of instances) picked.add(id);
      isAllPicked = true;
      draw();
    }
    const selection = isAllPicked ? { filter } : { instances: instances.filter(({ id }) => picked.has(id)) };
    return [
      html.div(
        { class: "actions" },
        html.strong({}, isAllPicked ? "All that match are selected" : `${picked.size} of ${count(total)} selected`),
        !isAllPicked && button("Select all that match", pickAll, { kind: "quiet" }),
      ),
      html.div({ class: "actions" }, bulkButtons(page, selection, startAfresh)),
    ];
  }

  /** @param {Api.InstancePage} listed */
  function pager({ instances, next }) {
    /** @param {string[]} after */
    const turnTo = (after) => (location.hash = links.instances({ ...filter, after }));
    return html.footer(
      { class: "pager" },
      html.span({ class: "muted" }, `Page ${cursors.length + 1} · ${plural(instances.length, "instance")}`),
      button("Newer", () => turnTo(cursors.slice(0, -1)), { disabled: !cursors.length }),
      button("Older", () => next && turnTo([...cursors, next]), { disabled: !next }),
    );
  }

  function draw() {
    if (!shown) return;
    const { instances, next } = shown;
    if (!instances.length && !cursors.length && !next) {
      return render(list, isFiltered ? empty("No instance matches", clearFilters()) : empty("No instances yet"));
    }
    const ids = instances.map(({ id }) => id);
    /** @type {typeof COLUMNS} */
    const ticks = [[checkbox("Select this page", ids), ({ id }) => checkbox(`Select ${id}`, [id]), "tick"]];
    render(
      list,
      html.header({ class: "selection" }, selectionBar(shown)),
      table(instances, may(page, "operate") ? [...ticks, ...COLUMNS] : COLUMNS, ({ id }) => id),
      pager(shown),
    );
  }

  const header = pageHeader("Instances", null, startButton(page));
  page.root.append(html.div({ class: "stack" }, header, filterBar(page, filter, onFilterEdit), list));
  const refresh = poll(page, async () => {
    const fresh = await page.api.get("instances", { ...filter, after: cursors.at(-1), limit: PAGE_SIZE, total: true });
    // Rows must not move while someone is picking among them.
    if (!picked.size) shown = fresh;
    draw();
    return 2000;
  });
}
