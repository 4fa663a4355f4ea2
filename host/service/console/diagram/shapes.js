// The pieces of a diagram. Each is drawn downwards from (0, 0), around a spine at x = 0.

import { svg } from "../ui/dom.js";
import { ICONS } from "../ui/icons.js";

/** @typedef {import("./steps.js").Step} Step */
/** @typedef {{element: SVGElement, left: number, right: number, height: number}} Block `left` and `right` are extents. */

export const CARD_WIDTH = 208;
export const CARD_HEIGHT = 44;
export const CASE_HEIGHT = 22;
const BEND = 8;

const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
const FAMILY = getComputedStyle(document.documentElement).fontFamily;

/** SVG does not cut text short by itself. @param {string} text @param {string} font @param {number} room */
function fitted(text, font, room) {
  ruler.font = `${font} ${FAMILY}`;
  if (ruler.measureText(text).width <= room) return text;
  const letters = [...text].slice(0, 60);
  while (ruler.measureText(`${letters.join("")}…`).width > room) letters.pop();
  return `${letters.join("")}…`;
}

/** @param {number} x @param {number} y @param {Child[]} content */
export const at = (x, y, ...content) => svg.g({ transform: `translate(${x} ${y})` }, content);

/** @param {number} x @param {number} y @param {string} text */
export const label = (x, y, text) => svg.text({ class: "caption", x, y }, text);

/**
 * A line through `points`, with its right angles rounded.
 * @param {[number, number][]} points
 * @param {string} [look] `arrow`, `dashed` or both.
 */
export function edge(points, look = "") {
  const turns = points.slice(1, -1).map(([x, y], index) => {
    /** @param {[number, number]} other */
    const towards = ([otherX, otherY]) =>
      [x, y].map((own, axis) => own + Math.max(-BEND, Math.min(BEND, ([otherX, otherY][axis] - own) / 2)));
    return `L${towards(points[index])}Q${x},${y} ${towards(points[index + 2])}`;
  });
  const d = `M${points[0]}${turns.join("")}L${points.at(-1)}`;
  return svg.path({ class: `edge ${look}`, d, "marker-end": look.includes("arrow") ? "url(#arrow)" : null });
}

export const arrowhead = () =>
  svg.marker(
    { id: "arrow", markerUnits: "userSpaceOnUse", markerWidth: 7, markerHeight: 8, refX: 6.5, refY: 4, orient: "auto" },
    svg.path({ d: "M0 0L7 4L0 8z" }),
  );

/** Where the workflow starts or ends. @param {string} text */
export const terminal = (text) =>
  svg.g({ class: "terminal" }, svg.rect({ x: -26, width: 52, height: 22, rx: 11 }), label(0, 15, text));

/** The box that stands for a task. `mark` in diagram.js fills in its state. @param {Step} step @returns {Block} */
export function taskCard({ name, title = name, path, kind, caption, cases }) {
  const half = CARD_WIDTH / 2;
  const height = CARD_HEIGHT + (cases.length && cases.length * CASE_HEIGHT + 4);
  const rows = cases.map((each, index) =>
    label(
      12,
      CARD_HEIGHT + index * CASE_HEIGHT + 15,
      fitted(`${each.label} → ${each.target}`, "11px", CARD_WIDTH - 24),
    ),
  );
  const element = svg.g(
    {
      class: "task",
      transform: `translate(${-half} 0)`,
      role: "button",
      tabindex: -1,
      "data-path": path,
      "data-title": title,
      "aria-label": title,
    },
    svg.title({}, `${name}\n${caption}`),
    svg.rect({ class: "halo", x: -4, y: -4, width: CARD_WIDTH + 8, height: height + 8, rx: 12 }),
    svg.rect({ class: "box", width: CARD_WIDTH, height, rx: 8 }),
    svg.rect({ class: "well", x: 8, y: 8, width: 28, height: 28, rx: 6 }),
    svg.path({ class: "glyph", transform: "translate(14 14)", d: ICONS[kind] }),
    svg.text({ class: "name", x: 44, y: 19 }, fitted(name, "600 13px", CARD_WIDTH - 74)),
    label(44, 34, fitted(caption, "11px", CARD_WIDTH - 52)),
    svg.path({ class: "glyph mark", transform: `translate(${CARD_WIDTH - 23} 7) scale(.9)` }),
    svg.text({ class: "runs", x: CARD_WIDTH + 8, y: 14 }),
    rows.length > 0 && svg.path({ class: "rule", d: `M1 ${CARD_HEIGHT}h${CARD_WIDTH - 2}` }),
    rows,
  );
  return { element, left: half, right: half, height };
}
