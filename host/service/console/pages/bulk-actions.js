// One action on many instances.

import { instancePath, post } from "../api/client.js";
import { ACTIONS } from "../instance/actions.js";
import { openDialog, reportFailure, toast } from "../ui/dialog.js";
import { html } from "../ui/dom.js";
import { button, capitalized, plural } from "../ui/widgets.js";

/**
 * @param {string} action
 * @param {string} amount
 * @param {(closed: AbortSignal, advance: (instances: number) => void) => Promise<void>} work
 * @param {() => void} done
 */
function confirm(action, amount, work, done) {
  const { effect, isDestructive } = ACTIONS[action];
  const progress = html.p({ class: "muted", role: "status" });
  let total = 0;
  /** @param {number} instances */
  function advance(instances) {
    total += instances;
    progress.textContent = `${plural(total, "instance")} so far. Closing this stops the rest.`;
  }
  openDialog({
    title: `${capitalized(action)} ${amount}?`,
    content: [html.p({}, effect), progress],
    verb: capitalized(action),
    isDestructive,
    async submit(closed) {
      await work(closed, advance).finally(done);
      toast(`${capitalized(action)} was accepted for ${plural(total, "instance")}.`);
    },
  });
}

/** @param {string} action @param {Api.Summary[]} instances @param {() => void} done */
function actOnPicked(action, instances, done) {
  const ids = new Set(instances.map(({ id }) => id));
  confirm(
    action,
    plural(ids.size, "instance"),
    async (closed, advance) => {
      const reasons = [];
      for (const id of ids) {
        if (closed.aborted) break;
        try {
          await post(`${instancePath(id)}/${action}`);
          ids.delete(id);
          advance(1);
        } catch (error) {
          reasons.push(/** @type {Error} */ (error).message);
        }
      }
      if (reasons.length) throw new Error(reasons.join("\n"));
    },
    done,
  );
}

/** A dry run comes first, so that the question names a number. @param {string} action @param {Query} filter @param {() => void} done */
async function actOnMatching(action, filter, done) {
  /** @param {Query} options @returns {Promise<{ids: string[], next: string | null}>} */
  const onePage = (options) => post(`actions/${action}`, { ...filter, all: true, ...options });
  const { ids, next } = await onePage({ dryRun: true });
  if (!ids.length && !next) return toast(`There is nothing to ${action} among these instances.`, "pending");
  confirm(
    action,
    `${next ? "at least " : ""}${plural(ids.length, "instance")}`,
    async (closed, advance) => {
      let after = null;
      do {
        const page = await onePage({ after });
        advance(page.ids.length);
        after = page.next;
      } while (after && !closed.aborted);
    },
    done,
  );
}

/** @param {{instances: Api.Summary[]} | {filter: Query}} selection @param {() => void} done */
export const bulkButtons = (selection, done) =>
  Object.entries(ACTIONS).map(([action, { appliesTo }]) => {
    const label = capitalized(action);
    if ("filter" in selection) return button(label, () => reportFailure(actOnMatching(action, selection.filter, done)));
    const instances = selection.instances.filter(({ status }) => appliesTo(status));
    return button(label, () => actOnPicked(action, instances, done), { disabled: !instances.length });
  });
