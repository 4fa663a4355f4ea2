// The last deployments of each project.

import { may } from "../api/roles.js";
import { openRollbackForm } from "../forms/catalog.js";
import { html, render } from "../ui/dom.js";
import { poll } from "../ui/poll.js";
import { relative } from "../ui/time.js";
import { badge, button, card, count, empty, pageHeader, plural, shortDigest, table, tags } from "../ui/widgets.js";

/** @param {Api.Deployment} deployment */
const standing = ({ digest, inForce, rolledBack, deployedAt, by }) => [
  shortDigest(digest),
  " ",
  inForce ? badge("completed", "in force") : rolledBack && badge("undone", "rolled back"),
  html.small({}, relative(deployedAt), by && ` by ${by}`),
];

/** @param {Api.Deployment} deployment */
const contents = ({ workflows }) =>
  html.details(
    {},
    html.summary({}, plural(workflows.length, "workflow")),
    tags(workflows.map((name) => html.code({}, name))),
  );

/** @param {Page} page */
export function deploymentsPage(page) {
  const content = page.root.appendChild(html.div({ class: "stack" }));
  /** @param {Api.Deployment} deployment */
  const rollBack = (deployment) =>
    may(page, "deploy") &&
    !deployment.inForce &&
    button("Roll back to it", () => openRollbackForm(page, deployment, refresh));
  /** @param {Api.Deployment[]} deployments */
  const list = (deployments) =>
    table(
      deployments,
      [
        ["Deployment", standing],

        ["Has", contents, "wide-only half"],
        ["Live", ({ liveInstances }) => count(liveInstances), "number"],
        [html.span({ class: "unseen" }, "Actions"), rollBack, "number"],
      ],
      ({ digest, deployedAt }) => `${digest} ${deployedAt}`,
    );
  const refresh = poll(page, async () => {
    /** @type {{deployments: Api.Deployment[]}} */
    const { deployments } = await page.api.get("deployments");
    const projects = [...Map.groupBy(deployments, ({ project }) => project)];
    render(
      content,
      pageHeader("Deployments", "The last ten of each project. An instance keeps its own until it is migrated."),
      projects.map(([project, own]) => card(project, null, list(own))),
      !projects.length && html.div({ class: "card" }, empty("Nothing is deployed")),
    );
    return 5000;
  });
}
