// Rolls back and undeploys, after showing what would change.

import { workflowPath } from "../api/client.js";
import { Dialog } from "../ui/dialog.js";
import { html } from "../ui/dom.js";
import { toast } from "../ui/toast.js";
import { badge, count, table } from "../ui/widgets.js";

const TONES = { added: "completed", changed: "running", removed: "faulted" };

/** @param {Api.Change[]} changes */
const changesView = (changes) =>
  changes.length
    ? table(changes, [
        [
          "Change",
          ({ change, subject, name, detail }) => [
            badge(TONES[change], change),
            ` ${subject} ${name}`,
            html.small({}, detail),
          ],
        ],
        ["Live instances", ({ liveInstances }) => count(liveInstances), "number"],
      ])
    : html.p({ class: "muted" }, "No workflow, schedule, component or grant would change.");

/** @param {Page} page @param {Api.Deployment} deployment @param {() => void} refresh */
export async function openRollbackForm(page, { digest, project }, refresh) {
  const { changes } = await page.api.post("rollback", { digest, dryRun: true });
  new Dialog(page, {
    title: `Roll back to ${digest.slice(0, 12)}?`,
    verb: "Roll back",
    isDestructive: true,
    content: [
      html.p(
        {},
        `New instances of project ${project} will use it. Those that run keep their own until they are migrated.`,
      ),
      changesView(changes),
    ],
    async submit() {
      await page.api.post("rollback", { digest });
      toast("It was rolled back.");
      refresh();
    },
  });
}

/** @param {Page} page @param {string} reference @param {() => void} done */
export async function openUndeployForm(page, reference, done) {
  const { body } = await page.api.send("DELETE", workflowPath(reference), { dryRun: true });
  new Dialog(page, {
    title: `Undeploy ${reference}?`,
    verb: "Undeploy",
    isDestructive: true,
    content: [html.p({}, "It can no longer be started. Instances that run go on."), changesView(body.changes)],
    async submit() {
      await page.api.send("DELETE", workflowPath(reference), {});
      toast(`${reference} was undeployed.`);
      done();
    },
  });
}
