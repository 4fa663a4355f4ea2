// One action on a selection. The question states the tenant, the selection and the exact count.

import { Dialog, STAY_OPEN } from "../ui/dialog.js";
import { html, render } from "../ui/dom.js";
import { toast } from "../ui/toast.js";
import { button, capitalized, count, facts, field, notice, plural, tags } from "../ui/widgets.js";
import { ACTIONS } from "./actions.js";
import { Tally, carryOut, plan } from "./plan.js";

/** @typedef {import("./plan.js").Selection} Selection */

const MOST_IDS = 5;

/** @param {string[]} ids */
const someOf = (ids) =>
  ids.slice(0, MOST_IDS).join(", ") + (ids.length > MOST_IDS ? ` and ${count(ids.length - MOST_IDS)} more` : "");

/** @param {Selection} selection */
function selectionView(selection) {
  if ("instances" in selection) return html.span({ class: "id" }, someOf(selection.instances.map(({ id }) => id)));
  const terms = Object.entries(selection.filter).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value ? html.code({}, `${name}: ${value}`) : [])),
  );
  return tags(terms) || "Every instance of this tenant, with no filter";
}

/** @param {Tally} tally */
function report({ skipped, notes }) {
  const reasons = [...skipped].map(([reason, { count, ids }]) =>
    html.p(
      {},
      `${capitalized(reason)}: `,
      html.b({}, plural(count, "instance")),
      ids.length > 0 && html.small({}, someOf(ids)),
    ),
  );
  return [
    [...notes].map((note) => html.p({}, `${capitalized(note)}.`)),
    reasons.length > 0 && notice("suspended", "Left out", html.h3({}, "Left out"), reasons),
  ];
}

/** @param {Page} page @param {string} action @param {Selection} selection @param {() => void} refresh */
export function openActionForm(page, action, selection, refresh) {
  const { effect, confirmation, dismissal, isDestructive } = ACTIONS[action];
  const verb = capitalized(action);
  const renames = html.textarea({ rows: 2, spellcheck: "false", placeholder: "OLD=NEW" });
  const outcome = html.div({ class: "stack", role: "status" });
  /** @type {{runs: Api.RunId[], options: Query, done: Tally}} What the question is about. */
  let agreed = { runs: [], options: {}, done: new Tally() };

  /** @param {Query} options @param {string} remark */
  const job = (options, remark) => ({
    page,
    action,
    options,
    stop: dialog.closed,
    onProgress: (/** @type {Tally} */ { runs }) => render(outcome, `${plural(runs.length, "instance")} ${remark}`),
  });

  async function check() {
    const typed = renames.value;
    const options = { map: typed.split("\n").map((line) => line.trim()) };
    dialog.canSubmit = false;
    dialog.title = `${verb}: counting…`;
    const tally = await plan(job(options, "so far."), selection);
    agreed = { runs: tally.runs, options: { ...options, to: [...tally.deployments] }, done: new Tally() };
    dialog.title = tally.runs.length ? `${verb} ${plural(tally.runs.length, "instance")}?` : `Nothing to ${action}`;
    dialog.canSubmit = tally.runs.length > 0 && typed === renames.value;
    render(outcome, report(tally));
  }

  async function submit() {
    const { runs, options, done } = agreed;
    await carryOut(job(options, "so far. Closing this stops the rest."), runs, done).finally(refresh);
    const result = `${verb} was accepted for ${plural(done.runs.length, "instance")}`;
    if (!done.skipped.size || dialog.closed.aborted) return toast(`${result}.`);
    dialog.title = result;
    dialog.canSubmit = false;
    render(outcome, report(done));
    return STAY_OPEN;
  }

  const content = [
    html.p({}, effect),
    facts([["Selection", selectionView(selection)]]),
    action === "migrate" && [
      !selection.isCode &&
        field(
          "Renamed or moved tasks",
          renames,
          "One a line, by name or path. OLD= says that a task is gone for good.",
        ),
      html.div(
        {},
        button("Check again", () => dialog.attempt(check)),
      ),
    ],
    outcome,
  ];
  /** @type {Dialog} */
  const dialog = new Dialog(page, {
    title: verb,
    content,
    verb: confirmation ?? verb,
    dismissal,
    isDestructive,
    submit,
  });
  renames.oninput = () => (dialog.canSubmit = false);
  dialog.attempt(check);
}

/** @param {Page} page @param {Selection} selection @param {() => void} refresh */
export const bulkButtons = (page, selection, refresh) =>
  Object.entries(ACTIONS).map(([action, { appliesTo }]) => {
    const disabled = "instances" in selection && !selection.instances.some(({ status }) => appliesTo(status));
    return button(capitalized(action), () => openActionForm(page, action, selection, refresh), { disabled });
  });
