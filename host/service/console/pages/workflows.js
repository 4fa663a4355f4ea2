// The deployed workflows, and one of them.

import { workflowPath } from "../api/client.js";
import { may } from "../api/roles.js";
import { isInCode, labelOf, readWorkflows, referenceOf } from "../api/workflows.js";
import { Diagram } from "../diagram/diagram.js";
import { layOut } from "../diagram/layout.js";
import { definitionAt, readWorkflow } from "../diagram/steps.js";
import { openUndeployForm } from "../forms/catalog.js";
import { openStartForm, startButton } from "../forms/start.js";
import { jsonView } from "../ui/data-view.js";
import { html, render } from "../ui/dom.js";
import { poll } from "../ui/poll.js";
import { goFrom, links } from "../ui/routes.js";
import { relative } from "../ui/time.js";
import { button, card, empty, pageHeader, table, tags, taskName } from "../ui/widgets.js";
import { codeCards } from "./code-workflow.js";
import { schedulesCard } from "./schedules.js";

/** @param {Page} page @param {Api.Workflow[]} workflows */
function workflowsTable(page, workflows) {
  /** @param {Api.Workflow} workflow @param {string} text */
  const link = (workflow, text) => html.a({ href: links.workflow(referenceOf(workflow)) }, text);
  /** @param {Api.Workflow} workflow */
  const start = (workflow) =>
    may(page, "start") && button("Start", () => openStartForm(page, referenceOf(workflow)), { icon: "play" });
  const rows = [...Map.groupBy(workflows, labelOf)].map(([name, versions]) => {
    return { name, versions, latest: versions.find((version) => version.latest) ?? versions[0] };
  });
  return table(
    rows,
    [
      ["Workflow", ({ name, latest }) => [link(latest, name), html.small({}, latest.title ?? latest.summary)]],
      ["Versions", ({ versions }) => tags(versions.map((each) => link(each, each.version)))],
      ["Project", ({ latest }) => latest.project, "wide-only"],
      ["Deployed", ({ latest }) => relative(latest.deployedAt), "wide-only unbroken"],
      [html.span({ class: "unseen" }, "Actions"), ({ latest }) => start(latest), "number"],
    ],
    ({ name }) => name,
  );
}

/** @param {Page} page */
export function workflowsPage(page) {
  const content = page.root.appendChild(html.div({ class: "stack" }));
  const refresh = poll(page, async () => {
    const [workflows, { schedules }] = await Promise.all([readWorkflows(page), page.api.get("schedules")]);
    const none = empty("No workflow is deployed", ["Add one with ", html.code({}, "windlass deploy"), "."]);
    render(
      content,
      pageHeader("Workflows"),
      html.section({ class: "card" }, workflows.length ? workflowsTable(page, workflows) : none),
      schedulesCard(page, schedules, refresh),
    );
    return schedules.length ? 2000 : 10_000;
  });
}

/** Adds its diagram and its document to `parent`, which is in the page. @param {HTMLElement} parent @param {any} definition */
function showTasks(parent, definition) {
  const source = html.div();
  const diagram = new Diagram(layOut(readWorkflow(definition)), showSource);
  /** @param {string} [path] */
  function showSource(path) {
    diagram.select(path);
    const all = path && button("Show all", () => showSource(), { kind: "quiet" });
    const json = path ? jsonView(taskName(path), definitionAt(definition, path)) : jsonView("Workflow", definition);
    render(source, card("Definition", all, html.div({ class: "padded panel" }, json)));
  }
  showSource();
  parent.append(html.div({ class: "workbench" }, diagram.element, source));
  diagram.arrange();
}

/** @param {Page} page @param {any} definition @param {HTMLElement} schedule */
function showWorkflow(page, definition, schedule) {
  const { version, title, summary } = definition.document;
  const workflow = labelOf(definition.document);
  const reference = referenceOf(definition.document);
  const undeploy = () => openUndeployForm(page, reference, () => goFrom(page, () => links.section("workflows")));
  const header = pageHeader(workflow, [version, title, summary].filter(Boolean).join(" · "), [
    html.a({ class: "button", href: links.instances({ workflow }) }, "Instances"),
    may(page, "deploy") && button("Undeploy", undeploy),
    startButton(page, reference),
  ]);
  const content = page.root.appendChild(html.div({ class: "stack" }, header, definition.schedule && schedule));
  if (isInCode(definition)) content.append(...codeCards(definition));
  else showTasks(content, definition);
}

/** @param {Page} page */
export function workflowPage(page) {
  const schedule = html.div();
  /** @type {any} */
  let definition;
  const refresh = poll(page, async () => {
    if (!definition) {
      definition = await page.api.get(workflowPath(page.name));
      showWorkflow(page, definition, schedule);
    }
    if (!definition.schedule) return Infinity;
    /** @type {{schedules: Api.Schedule[]}} */
    const { schedules } = await page.api.get("schedules");
    const own = schedules.filter(({ workflow }) => workflow === labelOf(definition.document));
    render(schedule, schedulesCard(page, own, refresh));
    return 2000;
  });
}
