// The deployed workflows, and one of them.

import { get, workflowPath } from "../api/client.js";
import { asText } from "../api/json.js";
import { Diagram } from "../diagram/diagram.js";
import { jsonView } from "../ui/data-view.js";
import { reportFailure } from "../ui/dialog.js";
import { html, render } from "../ui/dom.js";
import { poll } from "../ui/poll.js";
import { links } from "../ui/routes.js";
import { relative } from "../ui/time.js";
import { button, card, empty, pageHeader, table, taskName } from "../ui/widgets.js";
import { openStartForm, referenceOf, startButton } from "./start-form.js";

/** @param {Api.Workflow} workflow */
const scheduleText = ({ schedule }) =>
  Object.entries(schedule ?? {})
    .map(([kind, value]) => (kind === "on" ? "on events" : `${kind} ${asText(value)}`))
    .join(", ");

/** @param {Page} page */
export function workflowsPage(page) {
  const content = page.root.appendChild(html.div({ class: "stack" }));
  /** @param {Api.Workflow} workflow @param {string} text */
  const link = (workflow, text) => html.a({ href: links.workflow(referenceOf(workflow)) }, text);
  /** @param {Api.Workflow} workflow */
  const start = (workflow) =>
    button("Start", () => reportFailure(openStartForm(referenceOf(workflow))), { icon: "play" });
  poll(page, async () => {
    /** @type {{workflows: Api.Workflow[]}} */
    const { workflows } = await get("workflows", {}, page.signal);
    const rows = [...Map.groupBy(workflows, ({ namespace, name }) => `${namespace}.${name}`)].map(
      ([name, versions]) => {
        const latest = versions.find((version) => version.latest) ?? versions[0];
        return { name, latest, versions: [latest, ...versions.filter((version) => version !== latest).reverse()] };
      },
    );
    const list = table(rows, [
      ["Workflow", ({ name, latest }) => [link(latest, name), html.small({}, latest.title ?? latest.summary)]],
      [
        "Versions",
        ({ versions }) =>
          html.div(
            { class: "tags" },
            versions.map((each) => link(each, each.version)),
          ),
      ],
      ["Schedule", ({ latest }) => html.code({}, scheduleText(latest)), "wide-only"],
      ["Deployed", ({ latest }) => relative(latest.deployedAt), "wide-only unbroken"],
      ["Actions", ({ latest }) => start(latest), "number"],
    ]);
    const none = empty("No workflow is deployed", ["Add one with ", html.code({}, "windlass deploy"), "."]);
    render(content, pageHeader("Workflows"), html.section({ class: "card" }, rows.length ? list : none));
    return 10_000;
  });
}

/** @param {Page} page */
export function workflowPage(page) {
  poll(page, async () => {
    const definition = await get(workflowPath(page.name), {}, page.signal);
    const { namespace, name, version, title, summary } = definition.document;
    const workflow = `${namespace}.${name}`;
    const source = html.div();
    const diagram = new Diagram(definition, showSource);
    /** @param {string} [path] */
    function showSource(path) {
      diagram.select(path);
      const all = path && button("Show all", () => showSource(), { kind: "quiet" });
      const json = path ? jsonView(taskName(path), diagram.definitionOf(path)) : jsonView("Workflow", definition);
      render(source, card("Definition", all, html.div({ class: "padded panel" }, json)));
    }
    showSource();
    const header = pageHeader(workflow, [version, title, summary].filter(Boolean).join(" · "), [
      html.a({ class: "button", href: links.instances({ workflow }) }, "Instances"),
      startButton(referenceOf(definition.document)),
    ]);
    page.root.append(html.div({ class: "stack" }, header, html.div({ class: "workbench" }, diagram.element, source)));
    diagram.arrange();
    return Infinity;
  });
}
