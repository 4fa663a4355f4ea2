// One run of an id, kept current.

import { instancePath, isRefusal } from "../api/client.js";
import { isInCode } from "../api/workflows.js";
import { html, render } from "../ui/dom.js";
import { poll } from "../ui/poll.js";
import { goFrom, links } from "../ui/routes.js";
import { button, hasEnded, notice, pageHeader } from "../ui/widgets.js";
import { Inspector } from "./inspector.js";
import { RecentHistory } from "./recent-history.js";
import { foldRuns } from "./runs.js";
import { StepChart } from "./step-chart.js";
import { summary } from "./summary.js";
import { rerunnableSteps } from "./taken-steps.js";
import { TaskChart } from "./task-chart.js";

/** @param {Page} page @param {Api.Instance | undefined} successor The instance that has the id now. */
function goneView(page, successor) {
  const earlier = successor?.previousRun;
  const ways = successor && [
    button("Show the new one", () => goFrom(page, () => links.instance(page.name))),
    earlier && html.a({ class: "button", href: links.instance(earlier) }, "Show the run before it"),
  ];
  const text = successor
    ? "This id now belongs to another instance than the one that was shown here."
    : "This instance has been purged.";
  return [pageHeader(page.name, null, ways), notice("suspended", "Gone", html.p({}, text))];
}

/** @param {Page} page */
export function instancePage(page) {
  const { api } = page;
  const path = instancePath(page.name);
  const history = new RecentHistory(page);
  const content = page.root.appendChild(html.div({ class: "stack" }));
  const top = html.div({ class: "stack" });
  const inspector = new Inspector(page, history, () => refresh());
  /** @type {string | undefined} When the run that is shown began. It tells that run from later ones of its id. */
  let createdAt;
  /** @type {{deployment: string, definition: any, chart: TaskChart | StepChart} | undefined} */
  let drawn;

  /** The instance, or else says that it is gone. @returns {Promise<Api.Instance | undefined>} */
  async function readSameRun() {
    const instance = await api.get(path).catch((error) => {
      if (!createdAt || !isRefusal(error, 404)) throw error;
    });
    createdAt ??= instance.createdAt;
    if (instance?.createdAt === createdAt) return instance;
    document.querySelector("dialog")?.close();
    content.replaceChildren();
    render(content, goneView(page, instance));
  }

  /** At first, and after a migration. @param {string} deployment @param {any} definition */
  function drawDiagram(deployment, definition) {
    /** @param {string} place */
    const select = (place) => inspector.select(place);
    const chart = isInCode(definition)
      ? new StepChart(history, () => refresh(), select)
      : new TaskChart(definition, select);
    content.replaceChildren(top, html.div({ class: "workbench" }, chart.diagram.element, inspector.element));
    return { deployment, definition, chart };
  }

  const refresh = poll(page, async () => {
    const instance = await readSameRun();
    if (!instance) return Infinity;
    const isAtRest = hasEnded(instance.status) && !instance.hasMail;
    const hasNews = instance.historyLength > history.end;
    const [definition, inbox] = await Promise.all([
      drawn?.deployment !== instance.deployment && api.get(`${path}/definition`),
      !isAtRest && api.get(`${path}/inbox`),
      history.catchUp(instance.historyLength),
    ]);
    if (drawn && history.isShort) await history.extend();
    // The id may have passed to another instance between the reads.
    if (hasNews && !(await readSameRun())) return Infinity;

    const letters = inbox ? inbox.letters : [];
    const isNewlyDrawn = Boolean(definition);
    if (definition || !drawn) drawn = drawDiagram(instance.deployment, definition);
    const { chart } = drawn;
    const isCode = isInCode(drawn.definition);
    const runs = foldRuns(history.entries, instance, isCode);
    const topTasks = isCode ? rerunnableSteps(runs) : drawn.definition.do.flatMap(Object.keys);
    render(top, summary({ page, instance, isCode, topTasks, refresh }, history.entries, letters));
    chart.show(instance, runs);
    if (isNewlyDrawn) chart.diagram.arrange();
    await inspector.show({ instance, runs, letters, chart, isCode });
    if (history.isShort) return 0;
    return isAtRest ? 5000 : 500;
  });
}
