// The tabs beside an instance's diagram.

import { asText } from "../api/json.js";
import { jsonView } from "../ui/data-view.js";
import { reportFailure } from "../ui/dialog.js";
import { html, render } from "../ui/dom.js";
import { links } from "../ui/routes.js";
import { button, count, empty, table, taskName } from "../ui/widgets.js";
import { PAGE_SIZE, historyTable, logLines } from "./records.js";
import { timeline } from "./timeline.js";

/** @typedef {import("./runs.js").Run} Run */
/** @typedef {import("../diagram/diagram.js").Mark} Mark */

const TABS = /** @type {const} */ (["Timeline", "Data", "Logs", "Children", "History"]);
const ROWS_AT_ONCE = 100;

export class Inspector {
  element = html.section({ class: "card inspector" });
  /** @type {(typeof TABS)[number]} */
  #tab = "Timeline";
  #rows = ROWS_AT_ONCE;
  /** @type {Set<number>} */
  #opened = new Set();
  /** @type {string | undefined} The task to which the timeline is narrowed. */
  #path;
  /** @type {{from: number, entries: Api.Entry[]} | undefined} A page of history other than the last. */
  #page;
  /** @type {Run[]} */
  #runs = [];
  /** @type {Map<string, Mark>} */
  #marks = new Map();
  /** @type {Api.Instance | undefined} */
  #instance;
  #history;
  #diagram;
  #refresh;

  /**
   * @param {import("./recent-history.js").RecentHistory} history
   * @param {import("../diagram/diagram.js").Diagram} diagram
   * @param {() => void} refresh
   */
  constructor(history, diagram, refresh) {
    this.#history = history;
    this.#diagram = diagram;
    this.#refresh = refresh;
  }

  /** @param {Api.Instance} instance @param {Run[]} runs @param {Map<string, Mark>} marks */
  show(instance, runs, marks) {
    this.#marks = marks;
    this.#instance = instance;
    this.#runs = runs;
    this.#draw();
  }

  /** Narrows the timeline to a task, and opens its last run. @param {string} [path] */
  select(path) {
    this.#path = path === this.#path ? undefined : path;
    this.#tab = "Timeline";
    const last = this.#runs.findLast((run) => run.kind === "task" && run.path === this.#path);
    this.#opened = new Set(last && [last.index]);
    this.#diagram.select(this.#path);
    this.#draw();
  }

  #draw() {
    const instance = this.#instance;
    if (!instance) return;
    const before = this.element.querySelector(".panel");
    const wasAtEnd = !before || before.scrollHeight - before.scrollTop - before.clientHeight < 8;
    const content = {
      Timeline: () => this.#timeline(),
      Data: () => this.#data(instance),
      Logs: () => this.#logs(),
      Children: () => this.#children(),
      History: () => this.#entries(instance),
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
      this.#tab = TABS[(index + TABS.length) % TABS.length];
      this.#draw();
      /** @type {HTMLElement} */ (this.element.querySelector('[aria-selected="true"]')).focus();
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
    const { from, entries } = this.#history;
    const more = () => {
      this.#rows += ROWS_AT_ONCE;
      if (!hasHiddenRows) this.#history.wantMore();
      this.#draw();
      this.#refresh();
    };
    const note = from > 0 && `From the last ${count(entries.length)} of ${count(from + entries.length)} entries`;
    return (
      (hasHiddenRows || from > 0) &&
      html.div(
        { class: "pager padded", "data-key": "earlier" },
        html.span({ class: "muted" }, note),
        button("Show earlier", more),
      )
    );
  }

  #timeline() {
    const path = this.#path;
    const runs = path ? this.#runs.filter((run) => `${run.path}/`.startsWith(`${path}/`)) : this.#runs;
    /** @param {Run} run */
    const toggle = ({ index }) => {
      if (!this.#opened.delete(index)) this.#opened.add(index);
      this.#draw();
    };
    const heading = (/** @type {string} */ task) =>
      html.div(
        { class: "padded narrowed", "data-key": task },
        html.div(
          { class: "spread" },
          html.h3({}, taskName(task)),
          button("Show all tasks", () => this.select(), { kind: "quiet" }),
        ),
        html.details({}, html.summary({}, "Definition"), jsonView("Task", this.#diagram.definitionOf(task))),
      );
    return [
      path && heading(path),
      this.#earlier(runs.length > this.#rows),
      runs.length
        ? timeline(runs.slice(-this.#rows), this.#marks, this.#history.entries, this.#opened, toggle)
        : empty("No runs to show"),
    ];
  }

  /** @param {Api.Instance} instance */
  #data({ input, output, status }) {
    return html.div(
      { class: "padded stack" },
      jsonView("Input", input),
      status === "completed" && jsonView("Output", output),
    );
  }

  #logs() {
    const lines = logLines(this.#history.entries);
    return [
      this.#earlier(),
      lines ? html.div({ class: "padded" }, lines) : empty("No log lines", "What activities log or print shows here."),
    ];
  }

  #children() {
    const started = this.#history.entries.filter(({ event }) => event === "childStarted");
    const list = table(started.slice(-this.#rows), [
      ["Instance", ({ data }) => html.a({ class: "id", href: links.instance(data.id) }, data.id)],
      ["Workflow", ({ data }) => asText(data.workflow)],
      ["Started by", ({ task }) => taskName(task ?? "")],
    ]);
    return [this.#earlier(started.length > this.#rows), started.length ? list : empty("No children")];
  }

  /** @param {Api.Instance} instance */
  #entries({ historyLength }) {
    const { from, entries } = this.#history;
    const last = entries.slice(-PAGE_SIZE);
    /** @param {number} [index] */
    const turnTo = async (index) => {
      this.#page =
        index === undefined ? undefined : { from: index, entries: await this.#history.fetch(index, PAGE_SIZE) };
      this.#draw();
    };
    const page = this.#page ?? { from: from + entries.length - last.length, entries: last };
    if (!page.entries.length) return empty("No history");
    return historyTable(page, historyLength, (index) => reportFailure(turnTo(index)));
  }
}
