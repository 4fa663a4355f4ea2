// A workflow's diagram in a viewport: zooming, finding, selecting, and following the live position.

import { html } from "../ui/dom.js";
import { ICONS } from "../ui/icons.js";
import { card, iconButton } from "../ui/widgets.js";

/** @typedef {{state: string, runs: number, isCurrent?: boolean}} Mark */
/** @typedef {ReturnType<typeof import("./layout.js").layOut>} Layout */

/** @type {Record<string, string>} */
const MARKS = {
  completed: ICONS.check,
  faulted: ICONS.cross,
  cancelled: ICONS.minus,
  skipped: ICONS.skip,
  undone: ICONS.undo,
  undoing: ICONS.undo,
  "not undone": ICONS.raise,
  suspended: ICONS.suspend,
  waiting: ICONS.wait,
  running: ICONS.play,
};
/** Below this, names are too small to read. */
const SMALLEST_FIRST_SCALE = 0.75;

/** @param {Layout} layout */
function tasksIn({ drawing }) {
  const tasks = /** @type {NodeListOf<SVGElement>} */ (drawing.querySelectorAll(".task"));
  return new Map([...tasks].map((task) => [task.dataset.path ?? "", task]));
}

export class Diagram {
  #scale = 1;
  /** Following stops when the user looks elsewhere. */
  #follows = true;
  /** @type {SVGElement | undefined} */
  #current;
  /** In reading order. */
  #tasks;
  /** @type {string | undefined} */
  #selected;
  #layout;
  #viewport;

  /** @param {Layout} layout @param {(path: string) => void} onSelect @param {string} [noun] What a card stands for. */
  constructor(layout, onSelect, noun = "task") {
    this.#layout = layout;
    this.#tasks = tasksIn(layout);
    this.#makeTabStop(this.#tasks.values().next().value);
    this.#viewport = html.div({ class: "viewport" }, this.#layout.drawing);
    this.#listen(onSelect);
    const tools = [
      this.#finder(`Find a ${noun}`),
      iconButton("locate", `Follow the current ${noun}`, () => this.#follow()),
      iconButton("minus", "Zoom out", () => this.#zoom(this.#scale / 1.25)),
      iconButton("plus", "Zoom in", () => this.#zoom(this.#scale * 1.25)),
      iconButton("fit", "Fit to view", () => this.#zoom(this.#fittingScale())),
    ];
    this.element = card("Diagram", html.div({ class: "tools" }, tools), this.#viewport);
  }

  /** Chooses the first zoom and position. The diagram must be in the page. */
  arrange() {
    const [whole, across] = [this.#fittingScale(), this.#viewport.clientWidth / this.#layout.width];
    this.#zoom(whole >= SMALLEST_FIRST_SCALE ? whole : Math.min(1, Math.max(SMALLEST_FIRST_SCALE, across)));
    this.#viewport.scrollTo(0, 0);
    this.#reveal(this.#tasks.values().next().value);
    this.#reveal(this.#current);
  }

  get paths() {
    return [...this.#tasks.keys()];
  }

  /** Shows another drawing. What is in view stays where it is, and keeps the focus. @param {Layout} layout */
  replace(layout) {
    const tasks = tasksIn(layout);
    /** @param {Element | null | undefined} task */
    const successorOf = (task) => tasks.get(task?.getAttribute("data-path") ?? "");
    const view = this.#viewport.getBoundingClientRect();
    const anchor = [...this.#tasks.values()].findLast(
      (task) => successorOf(task) && task.getBoundingClientRect().top < view.bottom,
    );
    const before = anchor?.getBoundingClientRect();
    const hadFocus = this.#layout.drawing.contains(document.activeElement);
    const tabStop = successorOf(this.#layout.drawing.querySelector('[tabindex="0"]')) ?? tasks.values().next().value;
    const found = successorOf(this.#layout.drawing.querySelector(".found"));

    this.#layout.drawing.replaceWith(layout.drawing);
    this.#layout = layout;
    this.#tasks = tasks;
    this.#resize();
    this.select(this.#selected);
    this.#makeTabStop(tabStop);
    found?.classList.add("found");
    if (hadFocus) tabStop?.focus({ preventScroll: true });
    const after = successorOf(anchor)?.getBoundingClientRect();
    if (before && after) this.#viewport.scrollBy(after.left - before.left, after.top - before.top);
    this.#current = successorOf(this.#current);
  }

  /** @param {string} [path] */
  select(path) {
    this.#selected = path;
    this.#layout.drawing.querySelector("[aria-pressed]")?.removeAttribute("aria-pressed");
    this.#tasks.get(path ?? "")?.setAttribute("aria-pressed", "true");
  }

  /**
   * Shows how each task stands. Only those that changed are touched.
   * @param {Map<string, Mark>} marks @param {string} [latest] What to follow if no task is current.
   */
  mark(marks, latest) {
    let current;
    for (const [path, task] of this.#tasks) {
      const { state = "", runs = 0, isCurrent = false } = marks.get(path) ?? {};
      const name = [task.dataset.title, state, runs > 1 && `${runs} runs`].filter(Boolean).join(", ");
      if (isCurrent) current ??= task;
      if (task.getAttribute("aria-label") === name && task.hasAttribute("aria-current") === isCurrent) continue;
      task.setAttribute("aria-label", name);
      task.ariaCurrent = isCurrent ? "step" : null;
      task.dataset.tone = state;
      task.querySelector(".mark")?.setAttribute("d", MARKS[state] ?? "");
      task.querySelector(".runs")?.replaceChildren(runs > 1 ? `×${runs}` : "");
    }
    current ??= this.#tasks.get(latest ?? "");
    const hasMoved = current !== this.#current;
    this.#current = current;
    if (hasMoved && this.#follows) this.#follow();
  }

  #follow() {
    this.#follows = true;
    this.#reveal(this.#current);
    if (!this.#viewport.contains(document.activeElement)) this.#makeTabStop(this.#current);
  }

  #fittingScale() {
    const { clientWidth, clientHeight } = this.#viewport;
    return Math.min(1, (clientWidth - 1) / this.#layout.width, (clientHeight - 1) / this.#layout.height);
  }

  #resize() {
    const { drawing, width, height } = this.#layout;
    drawing.setAttribute("width", String(width * this.#scale));
    drawing.setAttribute("height", String(height * this.#scale));
  }

  /** Keeps the middle of the view where it is. @param {number} wanted */
  #zoom(wanted) {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.#viewport;
    const scale = Math.min(2, Math.max(0.1, wanted));
    const growth = scale / this.#scale;
    this.#scale = scale;
    this.#resize();
    this.#viewport.scrollTo(
      (scrollLeft + clientWidth / 2) * growth - clientWidth / 2,
      (scrollTop + clientHeight / 2) * growth - clientHeight / 2,
    );
  }

  /** Unlike `scrollIntoView`, this leaves the page where it is. @param {SVGElement} [task] */
  #reveal(task) {
    if (!task) return;
    const [box, view] = [task.getBoundingClientRect(), this.#viewport.getBoundingClientRect()];
    this.#viewport.scrollBy(
      box.left < view.left || box.right > view.right ? (box.left + box.right - view.left - view.right) / 2 : 0,
      box.top < view.top || box.bottom > view.bottom ? (box.top + box.bottom - view.top - view.bottom) / 2 : 0,
    );
  }

  /** The diagram is one stop for Tab, however many tasks it has. @param {SVGElement} [task] */
  #makeTabStop(task) {
    if (!task) return;
    this.#layout.drawing.querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
    task.setAttribute("tabindex", "0");
  }

  /** @param {SVGElement} [task] */
  #visit(task) {
    this.#follows = false;
    this.#makeTabStop(task);
    this.#reveal(task);
  }

  /** Typing shows the first task whose name matches, and Enter the next. @param {string} label */
  #finder(label) {
    const input = html.input({ type: "search", placeholder: label, "aria-label": label });
    let skipped = 0;
    const find = () => {
      const text = input.value.trim().toLowerCase();
      const found = [...this.#tasks.values()].filter(
        (task) => text && task.dataset.title?.toLowerCase().includes(text),
      );
      const task = found[skipped % found.length];
      input.ariaInvalid = String(Boolean(text) && !task);
      this.#layout.drawing.querySelector(".found")?.classList.remove("found");
      task?.classList.add("found");
      this.#visit(task);
    };
    input.oninput = () => {
      skipped = 0;
      find();
    };
    input.onkeydown = ({ key }) => {
      if (key !== "Enter") return;
      skipped += 1;
      find();
    };
    return input;
  }

  /** @param {(path: string) => void} onSelect */
  #listen(onSelect) {
    const viewport = this.#viewport;
    /** @param {Event} event @returns {SVGElement | null} */
    const taskOf = (event) => /** @type {Element} */ (event.target).closest(".task");
    viewport.onclick = (event) => {
      const task = taskOf(event);
      if (!task) return;
      this.#makeTabStop(task);
      onSelect(task.dataset.path ?? "");
    };
    viewport.onkeydown = (event) => {
      const task = taskOf(event);
      if (!task) return;
      const order = [...this.#tasks.values()];
      const index = order.indexOf(task);
      const [before, after] = [index - 1, index + 1];
      const next = {
        ArrowUp: before,
        ArrowLeft: before,
        ArrowDown: after,
        ArrowRight: after,
        Home: 0,
        End: order.length - 1,
      }[event.key];
      if (next !== undefined) {
        this.#visit(order[next]);
        order[next]?.focus();
      } else if (event.key === "Enter" || event.key === " ") onSelect(task.dataset.path ?? "");
      else return;
      event.preventDefault();
    };
    viewport.onpointermove = (event) => {
      if (event.buttons !== 1) return;
      this.#follows = false;
      if (event.pointerType === "mouse") viewport.scrollBy(-event.movementX, -event.movementY);
    };
    viewport.onwheel = (event) => {
      this.#follows = false;
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.#zoom(this.#scale * 2 ** (-event.deltaY / 300));
    };
  }
}
