// The list of instances, newest first.

import { get } from "../api/client.js";
import { html, render } from "../ui/dom.js";
import { poll } from "../ui/poll.js";
import { links } from "../ui/routes.js";
import { duration, now, relative } from "../ui/time.js";
import { badge, button, empty, hasEnded, pageHeader, plural, table, taskName } from "../ui/widgets.js";
import { bulkButtons } from "./bulk-actions.js";
import { filterBar, filterOf } from "./filters.js";
import { startButton } from "./start-form.js";

const PAGE_SIZE = 50;

/** How long it ran, or has run. @param {Api.Summary} instance */
export const age = ({ status, createdAt, updatedAt }) =>
  duration((hasEnded(status) ? Date.parse(updatedAt) : now()) - Date.parse(createdAt));

/** @param {Api.Summary} instance */
const position = ({ task, errorType, blocked }) => [
  task && html.span({ title: task }, taskName(task)),
  (errorType ?? blocked) && html.small({ class: "error" }, errorType ?? blocked),
];

/** @param {Page} page */
export function instancesPage(page) {
  const { root, query, signal } = page;
  const filter = filterOf(query);
  const isFiltered = Object.values(filter).some(Boolean);
  /** @type {string[]} The cursor of each page after the first, up to the one shown. */
  const cursors = [];
  /** @type {Api.InstancePage} */
  let shown = { instances: [], next: null };
  /** @type {Set<string>} */
  const picked = new Set();
  let isAllPicked = false;
  const list = html.section({ class: "card", "aria-label": "Instances" });
  root.append(
    html.div({ class: "stack" }, pageHeader("Instances", null, startButton()), filterBar(filter, signal), list),
  );

  /** @param {string[]} ids @param {boolean} isPicked */
  function pick(ids, isPicked) {
    for (const id of ids) picked[isPicked ? "add" : "delete"](id);
    isAllPicked = false;
    draw();
  }

  /** @param {string} label @param {string[]} ids */
  function checkbox(label, ids) {
    const checked = ids.every((id) => picked.has(id));
    return html.input({ type: "checkbox", "aria-label": label, checked, onchange: () => pick(ids, !checked) });
  }

  /** @param {string | null} [after] */
  function turnPage(after) {
    if (after) cursors.push(after);
    else cursors.pop();
    shown.next = null;
    startAfresh();
  }

  function startAfresh() {
    pick([...picked], false);
    refresh();
  }

  function selectionBar() {
    if (!picked.size) return html.span({ class: "muted" }, "Select instances to act on several at once.");
    function pickAll() {
      isAllPicked = true;
      draw();
    }
    const instances = shown.instances.filter(({ id }) => picked.has(id));
    return [
      html.div(
        { class: "actions" },
        html.strong({}, isAllPicked ? "All that match are selected" : `${picked.size} selected`),
        !isAllPicked && button("Select all that match", pickAll, { kind: "quiet" }),
      ),
      html.div({ class: "actions" }, bulkButtons(isAllPicked ? { filter } : { instances }, startAfresh)),
    ];
  }

  function draw() {
    const { instances, next } = shown;
    if (!instances.length && !cursors.length) {
      const clear = html.a({ href: links.instances() }, "Clear the filters");
      return render(list, isFiltered ? empty("No instance matches", clear) : empty("No instances yet"));
    }
    const ids = instances.map(({ id }) => id);
    render(
      list,
      html.header({ class: "selection" }, selectionBar()),
      table(
        instances,
        [
          [checkbox("Select this page", ids), ({ id }) => checkbox(`Select ${id}`, [id]), "tick"],
          ["Instance", ({ id }) => html.a({ class: "id", href: links.instance(id) }, id)],
          ["Status", ({ status }) => badge(status)],
          [
            "Workflow",
            (row) => [
              row.namespace && `${row.namespace}.`,
              `${row.workflow} `,
              html.span({ class: "muted" }, row.version),
            ],
            "wide-only",
          ],
          ["At task", position, "wide-only"],
          ["Started", ({ createdAt }) => relative(createdAt), "number"],
          ["Duration", age, "number wide-only"],
        ],
        ({ id }) => id,
      ),
      html.footer(
        { class: "pager" },
        html.span({ class: "muted" }, `Page ${cursors.length + 1} · ${plural(instances.length, "instance")}`),
        button("Newer", () => turnPage(), { disabled: !cursors.length }),
        button("Older", () => turnPage(next), { disabled: !next }),
      ),
    );
  }

  const refresh = poll(page, async () => {
    const fresh = await get("instances", { ...filter, after: cursors.at(-1), limit: PAGE_SIZE }, signal);
    // Rows must not move while someone is picking among them.
    if (!picked.size) shown = fresh;
    draw();
    return 2000;
  });
}
