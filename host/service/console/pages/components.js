// The deployed components: what each offers, and what it may reach.

import { jsonView } from "../ui/data-view.js";
import { html, render } from "../ui/dom.js";
import { poll } from "../ui/poll.js";
import { links } from "../ui/routes.js";
import { badge, card, codeTags, empty, facts, pageHeader, plural } from "../ui/widgets.js";

/** @param {Api.Component["settings"]} settings */
function grantsAndLimits(settings) {
  const { concurrency, rate, breaker } = settings.throttle;
  /** @type {[string, Child][]} */
  const grants = [
    ["HTTP origins", codeTags(settings["allow-http"])],
    ["Secrets", codeTags(settings.secrets)],
    ["Databases", codeTags(settings.databases)],
    ["Folders", codeTags(settings.dirs.map(({ guest, write }) => `${guest} (${write ? "writable" : "read-only"})`))],
    ["Config", codeTags(Object.keys(settings.config))],
  ];
  return facts([
    ...grants,
    ["Grants", grants.every(([, value]) => !value) && "None: it can reach nothing"],
    ["Timeout", settings.timeout],
    ["Memory", settings.memory],
    ["Sandbox", settings.reuse ? "Reused" : "Fresh for each call"],
    ["Concurrency", concurrency],
    ["Rate", rate],
    ["Breaker", breaker && `${breaker.pause} after ${plural(breaker.failures, "failure")}`],
  ]);
}

/** @param {Api.Function} offered */
const about = ({ description, signature, unusable, persistOnClose, inputSchema, outputSchema }) => [
  description && html.p({}, description),
  signature && html.p({}, html.code({ class: "muted" }, signature)),
  persistOnClose && html.small({}, "Saves the instance when it completes"),
  unusable && html.small({ class: "error" }, unusable),
  !!(inputSchema || outputSchema) &&
    html.details(
      {},
      html.summary({}, "Schemas"),
      !!inputSchema && jsonView("Input", inputSchema),
      !!outputSchema && jsonView("Output", outputSchema),
    ),
];

/** @param {string} component @param {Api.CodeWorkflow} offered */
function workflowItem(component, { name, description, input }) {
  const label = `${component}.${name}`.replaceAll("_", "-");
  return html.li(
    {},
    html.div(
      {},
      html.a({ href: links.workflow(label) }, html.code({}, html.b({}, label))),
      " ",
      badge("pending", "workflow"),
    ),
    description && html.p({}, description),
    !!input && html.details({}, html.summary({}, "Schema"), jsonView("Input", input)),
  );
}

/** @param {Api.Component} component */
const componentCard = ({ name, digest, settings, interface: { functions, workflows = [], imports } }) =>
  card(
    name,
    html.code({ title: digest }, `sha256:${digest.slice(0, 12)}`),
    html.div({ class: "padded" }, grantsAndLimits(settings)),
    workflows.length > 0 &&
      html.ul(
        { class: "functions", "aria-label": "Workflows" },
        workflows.map((offered) => workflowItem(name, offered)),
      ),
    functions.length > 0 &&
      html.ul(
        { class: "functions", "aria-label": "Functions" },
        functions.map((offered) =>
          html.li(
            {},
            html.code({}, html.span({ class: "muted" }, `${name}.`), html.b({}, offered.name)),
            about(offered),
          ),
        ),
      ),
    html.footer({}, html.details({}, html.summary({}, plural(imports.length, "import")), codeTags(imports))),
  );

/** @param {Page} page */
export function componentsPage(page) {
  const content = page.root.appendChild(html.div({ class: "stack" }));
  poll(page, async () => {
    const { components } = await page.api.get("components");
    render(
      content,
      pageHeader("Components", "Each runs in a sandbox, and reaches only what it is granted."),
      components.length
        ? components.map(componentCard)
        : html.div({ class: "card" }, empty("No component is deployed")),
    );
    return 10_000;
  });
}
