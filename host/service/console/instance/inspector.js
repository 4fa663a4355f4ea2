// The tabs beside an instance's diagram. The open one and the selected task are in the address.

import { asText } from "../api/json.js";
import { jsonView } from "../ui/data-view.js";
import { html, render } from "../ui/dom.js";
import { amendAddress } from "../ui/routes.js";
import { badge, button, count, empty, instanceLink, table, taskName } from "../ui/widgets.js";
import { dataView } from "./data.js";
import { inboxView } from "./inbox.js";
import { Lookups } from "./lookups.js";
import { PAGE_SIZE, historyTable, logLines } from "./records.js";
import { titleOf } from "./run-details.js";
import { timeline } from "./timeline.js";

/** @typedef {import("./runs.js").Run} Run */
/** @typedef {import("./task-chart.js").TaskChart | import("./step-chart.js").StepChart} Chart */
/** @typedef {{instance: Api.Instance, runs: Run[], letters: Api.Letter[], chart: Chart, isCode: boolean}} Shown */

const TABS = /** @type {const} */ (["Timeline", "Data", "Inbox", "Logs", "Children", "History"]);
const ROWS_AT_ONCE = 100;

/** @param {Run[]} runs */
const childrenOf = (runs) =>
  runs.flatMap((run) =>
    run.entries.flatMap(({ event, data }) =>
      event === "childStarted" ? { run, id: data.id, workflow: data.workflow } : [],
    ),
  );

export class Inspector {
  element = html.section({ class: "card inspector" });
  /** @type {(typeof TABS)[number]} */
  #tab;
  #rows = ROWS_AT_ONCE;
  /** @type {Set<string>} */
  #opened = new Set();
  /** @type {string | undefined} The task to which the timeline is narrowed. */
  #path;
  /** @type {Api.Entry[] | undefined} A page of history other than the last. */
  #page;
  /** @type {Shown | undefined} */
  #shown;
  #lookups;
  #history;
  #refresh;

  /** @param {Page} page @param {import("./recent-history.js").RecentHistory} history @param {() => void} refresh */
  constructor(page, history, refresh) {
    this.#tab = TABS.find((name) => name.toLowerCase() === page.query.get("tab")) ?? "Timeline";
    this.#path = page.query.get("task") ?? undefined;
    this.#lookups = new Lookups(page);
    this.#history = history;
    this.#refresh = refresh;
  }

  /** @param {Shown} shown */
  async show(shown) {
    this.#shown = shown;
    this.#path &&= shown.chart.placeOf(this.#path);
    shown.chart.diagram.select(this.#path);
    this.#draw();
    if (this.#tab === "Data") await this.#lookups.readQueries(shown.instance);
    else if (this.#tab === "Children")
      await this.#lookups.readChildren(
        childrenOf(shown.runs)
          .slice(-this.#rows)
          .map(({ id }) => id),
      );
    else return;
    this.#draw();
  }

  /** Narrows the timeline to a task, and opens its last run. @param {string} [path] */
  select(path) {
    if (!this.#shown) return;
    const { runs, chart } = this.#shown;
    this.#path = path === this.#path ? undefined : path;
    const last = runs.findLast((run) => this.#path && chart.isAt(run, this.#path));
    this.#opened = new Set(last && [last.key]);
    chart.diagram.select(this.#path);
    this.#open("Timeline");
  }

  /** @param {(typeof TABS)[number]} tab */
  #open(tab) {
    this.#tab = tab;
    amendAddress({ tab: tab === "Timeline" ? undefined : tab.toLowerCase(), task: this.#path });
    this.#draw();
  }

  #draw() {
    const shown = this.#shown;
    if (!shown) return;
    const before = this.element.querySelector(".panel");
    const wasAtEnd = !before || before.scrollHeight - before.scrollTop - before.clientHeight < 8;
    const content = {
      Timeline: () => this.#timeline(shown),
      Data: () => dataView(shown.instance, this.#lookups, shown.isCode),
      Inbox: () => inboxView(shown.letters),
      Logs: () => this.#logs(),
      Children: () => this.#children(shown.runs),
      History: () => this.#entries(shown.instance),
    }[this.#tab]();
    const panel = html.div(
      { class: "panel", role: "tabpanel", "aria-label": this.#tab, "data-key": this.#tab },
      content,
    );
    render(this.element, this.#tabs(), panel);
    // The newest rows stay in view, unless the user is reading others.
    const after = this.element.querySelector(".panel");
    if (this.#tab === "Timeline" && wasAtEnd && !this.#opened.size) after?.scrollTo(0, after.scrollHeight);
  }

  #tabs() {
    /** @param {number} index */
    const open = (index) => {
      this.#open(TABS[(index + TABS.length) % TABS.length]);
      /** @type {HTMLElement} */ (this.element.querySelector('[aria-selected="true"]')).focus();
      this.#refresh();
    };
    /** @param {KeyboardEvent} event */
    const onkeydown = ({ key }) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (step) open(TABS.indexOf(this.#tab) + step);
    };
    const tabs = TABS.map((name, index) => {
      const isOpen = name === this.#tab;
      return html.button(
        { role: "tab", "aria-selected": isOpen, tabindex: isOpen ? 0 : -1, onclick: () => open(index) },
        name,
      );
    });
    return html.div({ role: "tablist", onkeydown }, tabs);
  }

  /** Says that there is more than is shown, and offers it. @param {boolean} [hasHiddenRows] */
  #earlier(hasHiddenRows = false) {
    const { hasEarlier, end, entries } = this.#history;
    const more = () => {
      this.#rows += ROWS_AT_ONCE;
      if (!hasHiddenRows) this.#history.wantMore();
      this.#draw();
      this.#refresh();
    };
    const note = hasEarlier && `From the last ${count(entries.length)} of ${count(end)} entries`;
    return (
      (hasHiddenRows || hasEarlier) &&
      html.div(
        { class: "pager padded", "data-key": "earlier" },
        html.span({ class: "muted" }, note),
        button("Show earlier", more),
      )
    );
  }

  /** @param {Shown} shown */
  #timeline({ runs: all, chart, isCode }) {
    const path = this.#path;
    const runs = path ? all.filter((run) => chart.isWithin(run, path)) : all;
    const controls = {
      opened: this.#opened,
      toggle: (/** @type {Run} */ { key }) => {
        if (!this.#opened.delete(key)) this.#opened.add(key);
        this.#draw();
      },
      fillIn: (/** @type {Api.Entry} */ entry) => this.#history.fillIn(entry).then(() => this.#draw()),
    };
    const heading = (/** @type {string} */ place) => {
      const { name, definition } = chart.describe(place);
      return html.div(
        { class: "padded narrowed", "data-key": place },
        html.div(
          { class: "spread" },
          html.h3({}, name),
          button(isCode ? "Show all steps" : "Show all tasks", () => this.select(), { kind: "quiet" }),
        ),
        !isCode && html.details({}, html.summary({}, "Definition"), jsonView("Task", definition)),
      );
    };
    return [
      path && heading(path),
      this.#earlier(runs.length > this.#rows),
      runs.length ? timeline(runs.slice(-this.#rows), this.#history.entries, controls) : empty("No runs to show"),
    ];
  }

  #logs() {
    const lines = logLines(this.#history.entries);
    return [
      this.#earlier(),
      lines ? html.div({ class: "padded" }, lines) : empty("No log lines", "What activities log or print shows here."),
    ];
  }

  /** @param {Run[]} runs */
  #children(runs) {
    const children = childrenOf(runs);
    /** @param {{id: string}} child */
    const status = ({ id }) => {
      const known = this.#lookups.children.get(id);
      return known && badge(known.status);
    };
    /** @param {{run: Run}} child */
    const starter = ({ run }) => [taskName(run.path), html.small({}, titleOf(run)[1])];
    const list = table(children.slice(-this.#rows), [
      ["Instance", ({ id, workflow }) => [instanceLink(id), html.small({}, asText(workflow))]],
      ["Status", status],
      ["Started by", starter],
    ]);
    return [this.#earlier(children.length > this.#rows), children.length ? list : empty("No children")];
  }

  /** @param {Api.Instance} instance */
  #entries({ historyLength }) {
    /** @param {number} [from] */
    const turnTo = async (from) => {
      this.#page = from === undefined ? undefined : await this.#history.page(from, PAGE_SIZE);
      this.#draw();
    };
    const entries = this.#page ?? this.#history.entries.slice(-PAGE_SIZE);
    return entries.length ? historyTable(entries, historyLength, turnTo) : empty("No history");
  }
}
