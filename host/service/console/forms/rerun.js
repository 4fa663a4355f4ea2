// Starts a new instance at a top-level task, or a step, of one that has ended.

import { freshKey, instancePath } from "../api/client.js";
import { Dialog } from "../ui/dialog.js";
import { html } from "../ui/dom.js";
import { goFrom, links } from "../ui/routes.js";
import { toast } from "../ui/toast.js";
import { field, option, taskName, textInput } from "../ui/widgets.js";

/** @param {string[]} tasks @param {string} stoppedAt */
function taskChoice(tasks, stoppedAt) {
  const from = html.select(
    { required: true },
    tasks.map((name) => html.option({ value: name }, name)),
  );
  // If it stopped at no task, none is chosen: the first would repeat all the work.
  from.selectedIndex = tasks.indexOf(stoppedAt);
  const effect = "A new instance begins at this task, with the input and context that this one had there.";
  return { from, effect, view: field("From task", from), hint: undefined };
}

/** It is typed, since there can be more steps than have been read. @param {string[]} names @param {string} stoppedAt */
function stepChoice(names, stoppedAt) {
  const from = textInput({ required: true, list: "steps", value: names.includes(stoppedAt) ? stoppedAt : "" });
  const suggestions = html.datalist(
    { id: "steps" },
    names.map((value) => html.option({ value })),
  );
  const hint = html.small({}, "A step's number, or its name for the last of that name. It cannot be within a block.");
  const effect = "A new instance keeps the results of the earlier steps, and takes the rest anew.";
  return { from, effect, view: field("From step", [from, suggestions]), hint };
}

/** @param {Page} page @param {Api.Instance} instance @param {string[]} tasks The names that it can begin at. @param {boolean} [isCode] */
export function openRerunForm(page, { id, task, outdated }, tasks, isCode) {
  const stoppedAt = taskName(task?.split("/")[3] ?? "");
  const { from, effect, view, hint } = (isCode ? stepChoice : taskChoice)(tasks, stoppedAt);
  const newId = textInput({ placeholder: "Generated if empty" });
  const latest = html.input({ type: "checkbox" });
  // With an id, a rerun is safe to repeat.
  const generatedId = `rerun-${freshKey()}`;
  async function submit() {
    const query = { from: from.value, id: newId.value.trim() || generatedId, latest: latest.checked };
    const { status, body } = await page.api.send("POST", `${instancePath(id)}/rerun`, query);
    if (status !== 201) toast("That rerun had been started already.", "pending");
    if (body.undone.length) toast(`The source had undone: ${body.undone.map(taskName).join(", ")}.`, "suspended");
    goFrom(page, () => links.instance(body.id));
  }
  const content = [
    html.p({}, effect, " This one can then no longer be resumed."),
    html.div({ class: "pair" }, view, field("New id", newId)),
    hint,
    outdated && option("Use the newest deployment", latest),
  ];
  new Dialog(page, { title: `Rerun ${id}`, verb: "Rerun", content, submit });
}
