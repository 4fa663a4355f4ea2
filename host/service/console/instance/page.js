// One instance, kept current.

import { get, instancePath } from "../api/client.js";
import { Diagram } from "../diagram/diagram.js";
import { html, render } from "../ui/dom.js";
import { poll } from "../ui/poll.js";
import { hasEnded } from "../ui/widgets.js";
import { Inspector } from "./inspector.js";
import { RecentHistory } from "./recent-history.js";
import { foldRuns, marksOf } from "./runs.js";
import { summary } from "./summary.js";

/** @param {Page} page */
export function instancePage(page) {
  const { root, name: id, signal } = page;
  const history = new RecentHistory(id, signal);
  const top = html.div({ class: "stack" });
  /** @type {{diagram: Diagram, inspector: Inspector} | undefined} */
  let parts;

  /** @param {any} definition */
  function build(definition) {
    /** @type {Diagram} */
    const diagram = new Diagram(definition, (path) => inspector.select(path));
    const inspector = new Inspector(history, diagram, refresh);
    root.append(
      html.div({ class: "stack" }, top, html.div({ class: "workbench" }, diagram.element, inspector.element)),
    );
    diagram.arrange();
    return { diagram, inspector };
  }

  const refresh = poll(page, async () => {
    /** @type {[Api.Instance, any]} */
    const [instance, definition] = await Promise.all([
      get(instancePath(id), {}, signal),
      !parts && get(`${instancePath(id)}/definition`, {}, signal),
    ]);
    await history.catchUp(instance.historyLength);
    if (parts && history.isShort) await history.extend();
    render(top, summary(instance, refresh));
    parts ??= build(definition);
    const runs = foldRuns(history.entries, history.from);
    const marks = marksOf(runs, instance);
    parts.diagram.mark(marks);
    parts.inspector.show(instance, runs, marks);
    if (history.isShort) return 0;
    return hasEnded(instance.status) && !instance.hasMail ? 5000 : 500;
  });
}
