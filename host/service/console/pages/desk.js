// All that the role `start` gets. It lists nothing and reads no history, so it needs pages of its own.

import { instancePath } from "../api/client.js";
import { startButton } from "../forms/start.js";
import { dataView } from "../instance/data.js";
import { Lookups } from "../instance/lookups.js";
import { summary } from "../instance/summary.js";
import { html, render } from "../ui/dom.js";
import { poll } from "../ui/poll.js";
import { card, hasEnded, pageHeader } from "../ui/widgets.js";
import { openById } from "./filters.js";

/** @param {Page} page */
export function deskPage(page) {
  const detail = "This token can start an instance, and see one whose id you know.";
  page.root.append(pageHeader("Instances", detail, [openById(page), startButton(page)]));
}

/** @param {Page} page */
export function briefInstancePage(page) {
  const content = page.root.appendChild(html.div({ class: "stack" }));
  const lookups = new Lookups(page);
  const refresh = poll(page, async () => {
    /** @type {Api.Instance} */
    const instance = await page.api.get(instancePath(page.name));
    await lookups.readQueries(instance);
    const top = summary({ page, instance, topTasks: [], refresh }, [], []);
    render(content, top, card("Data", null, dataView(instance, lookups)));
    return hasEnded(instance.status) ? 5000 : 1000;
  });
}
