// Lays steps out. A workflow is a tree of lists, so blocks nest and only jumps need routing.

import { svg } from "../ui/dom.js";
import { CARD_HEIGHT, CARD_WIDTH, CASE_HEIGHT, arrowhead, at, edge, label, taskCard, terminal } from "./shapes.js";

/** @typedef {import("./steps.js").Step} Step */
/** @typedef {import("./shapes.js").Block} Block */
/** @typedef {Block & {continues: boolean}} List `continues` says whether flow leaves it at the bottom. */

const GAP = 22;
const PADDING = 14;
const LANE = 12;
const HALF = CARD_WIDTH / 2;
const MIDDLE = CARD_HEIGHT / 2;
const DIRECTIVES = ["continue", "exit", "end"];

/** @param {number[]} numbers */
const largest = (numbers) => numbers.reduce((most, number) => Math.max(most, number), 0);

/** @param {number} top @param {number} bottom @param {string} [look] */
const down = (top, bottom, look) =>
  edge(
    [
      [0, top],
      [0, bottom],
    ],
    look,
  );

/** A line into lanes only parts there, so it has no head. @param {Step} [step] */
const lookInto = (step) => (step?.lanes ? "" : "arrow");

/** Gives each jump the innermost lane that is free along its length. @param {{from: number, to: number}[]} jumps */
function assignLanes(jumps) {
  /** @type {number[]} How far down each lane is taken. */
  const taken = [];
  const ordered = jumps.toSorted((a, b) => Math.min(a.from, a.to) - Math.min(b.from, b.to));
  return new Map(
    ordered.map((jump) => {
      const free = taken.findIndex((until) => until < Math.min(jump.from, jump.to));
      const lane = free < 0 ? taken.length : free;
      taken[lane] = Math.max(jump.from, jump.to);
      return [jump, lane];
    }),
  );
}

/** @param {Step[]} steps @returns {List} */
function list(steps) {
  const element = svg.g();
  let [bottom, continues] = [0, true];
  const rows = steps.map((step, index) => {
    const block = stepBlock(step);
    const top = index && bottom + GAP;
    if (index && continues) element.append(down(bottom, top, lookInto(step)));
    element.append(at(0, top, block.element));
    bottom = top + block.height;
    /** @param {string} target */
    const isNext = (target) =>
      target === "continue" || (!DIRECTIVES.includes(target) && target === steps[index + 1]?.name);
    continues = [...step.cases, ...step.exits].some(({ target }) => isNext(target));
    // A task that its `if` skips goes on with the next, whatever its `then` says.
    const continuesOnlyIfSkipped = !continues && step.definition.if !== undefined;
    const ends = step.exits.filter(({ target }) => target === "end" || target === "exit");
    if (ends.length) {
      const text = ends.map((exit) => `${exit.label ?? "then"} ${exit.target}`).join(", ");
      element.append(
        down(bottom, bottom + 12),
        svg.path({ class: "edge", d: `M-5 ${bottom + 12}h10` }),
        label(10, bottom + 16, text),
      );
      bottom += 12;
    }
    if (continuesOnlyIfSkipped) {
      element.append(down(bottom, bottom + 14), label(10, bottom + 18, "if skipped"));
      bottom += 14;
      continues = true;
    }
    return { step, block, top, isNext };
  });
  const tops = new Map(rows.map(({ step, top }) => [step.name, top]));
  const jumps = rows.flatMap(({ step, top, isNext }) =>
    [...step.cases, ...step.exits].flatMap((exit, index) => {
      const target = tops.get(exit.target);
      if (target === undefined || DIRECTIVES.includes(exit.target) || isNext(exit.target)) return [];
      const isCase = index < step.cases.length;
      const from = top + (isCase ? CARD_HEIGHT + (index + 0.5) * CASE_HEIGHT : MIDDLE + 8);
      return { from, to: target + MIDDLE - 8, look: !isCase && exit.label ? "jump arrow dashed" : "jump arrow" };
    }),
  );
  const passed = rows.filter(({ top, block }) =>
    jumps.some(({ from, to }) => Math.min(from, to) < top + block.height && Math.max(from, to) > top),
  );
  const [inner, lanes] = [largest(passed.map(({ block }) => block.left)), assignLanes(jumps)];
  const offsets = jumps.map((jump) => {
    const x = -inner - LANE * (2 + (lanes.get(jump) ?? 0));
    element.append(
      edge(
        [
          [-HALF, jump.from],
          [x, jump.from],
          [x, jump.to],
          [-HALF, jump.to],
        ],
        jump.look,
      ),
    );
    return -x;
  });
  return {
    element,
    left: largest([...rows.map(({ block }) => block.left), ...offsets]),
    right: largest(rows.map(({ block }) => block.right)),
    height: bottom,
    continues,
  };
}

/** Branches side by side, which part at the top and meet at the bottom. @param {Step[][]} lanes @returns {List} */
function branches(lanes) {
  const blocks = lanes.map(list);
  const width = blocks.reduce((sum, block) => sum + block.left + block.right + GAP, -GAP);
  const height = largest(blocks.map((block) => block.height)) + 2 * GAP;
  let next = -width / 2;
  const drawn = blocks.map((block, index) => {
    const x = next + block.left;
    next = x + block.right + GAP;
    return [
      edge(
        [
          [0, -GAP],
          [0, 0],
          [x, 0],
          [x, GAP],
        ],
        lookInto(lanes[index][0]),
      ),
      block.continues &&
        edge([
          [x, GAP + block.height],
          [x, height - 8],
          [0, height - 8],
          [0, height],
        ]),
      at(x, GAP, block.element),
    ];
  });
  return { element: svg.g({}, drawn), left: width / 2, right: width / 2, height, continues: true };
}

/** Sets `steps` to the right of `main`, under a heading. @param {Block} main @param {Step[]} steps @param {string} heading @returns {Block} */
function aside(main, steps, heading) {
  const side = list(steps);
  const x = main.right + 64 + side.left;
  const line = edge(
    [
      [HALF, MIDDLE],
      [x - HALF, MIDDLE],
    ],
    "arrow dashed",
  );
  const element = svg.g({}, main.element, line, label(main.right + 10, MIDDLE + 15, heading), at(x, 0, side.element));
  return { element, left: main.left, right: x + side.right, height: Math.max(main.height, side.height) };
}

/** A task's card, with a frame under it around the tasks that it holds. @param {Step} step @param {Block} head @param {List} inner @returns {Block} */
function framed(step, head, inner) {
  const top = head.height + GAP;
  const bottom = top + inner.height;
  const loopX = -Math.max(inner.left, HALF) - 18;
  const left = (step.repeats ? -loopX : Math.max(inner.left, HALF)) + PADDING;
  const right = Math.max(inner.right, HALF) + PADDING + (step.repeats ? 18 : 0);
  const height = bottom + (step.repeats ? GAP : PADDING);
  const element = svg.g(
    {},
    svg.rect({ class: "frame", x: -left, y: MIDDLE, width: left + right, height: height - MIDDLE, rx: 12 }),
    !step.branches && down(head.height, top, lookInto(step.body?.[0])),
    inner.continues && down(bottom, height),
    step.repeats &&
      edge(
        [
          [0, bottom + 11],
          [loopX, bottom + 11],
          [loopX, top - 13],
          [-6, top - 13],
        ],
        step.kind === "retry" ? "arrow dashed" : "arrow",
      ),
    head.element,
    at(0, top, inner.element),
  );
  return { element, left, right, height };
}

/** @param {Step} step @returns {Block} */
function stepBlock(step) {
  if (step.lanes) return branches(step.lanes);
  let block = taskCard(step);
  const inner = step.branches ? branches(step.branches.map((branch) => [branch])) : step.body && list(step.body);
  if (inner) block = framed(step, block, inner);
  const own = block.height;
  if (step.handler) block = aside(block, step.handler, "on error");
  if (step.undo) block = aside(block, step.undo, "undo");
  // What stands beside it may reach further down.
  const leavesBelow = step.exits.length > 0 || step.definition.if !== undefined;
  if (block.height > own && leavesBelow) block.element.append(down(own, block.height));
  return block;
}

/**
 * The whole drawing, with its size. With `goesOn`, more steps may come, so it has no end.
 * @param {{steps: Step[], functions: Step[], goesOn?: boolean}} plan
 */
export function layOut({ steps, functions, goesOn }) {
  const main = list(steps);
  const top = 22 + GAP;
  let [left, right, bottom] = [Math.max(main.left, HALF), Math.max(main.right, HALF), top + main.height + GAP + 22];
  const parts = [terminal("start"), down(22, top, lookInto(steps[0])), at(0, top, main.element)];
  if (main.continues && !goesOn)
    parts.push(down(top + main.height, bottom - 22, "arrow"), at(0, bottom - 22, terminal("end")));
  for (const block of functions.map(stepBlock)) {
    parts.push(label(-HALF, bottom + 2 * GAP - 8, "function"), at(0, bottom + 2 * GAP, block.element));
    [left, right, bottom] = [Math.max(left, block.left), Math.max(right, block.right), bottom + 2 * GAP + block.height];
  }
  const [width, height] = [left + right + 2 * GAP, bottom + 2 * GAP];
  const viewBox = `${-left - GAP} ${-GAP} ${width} ${height}`;
  const drawing = svg.svg({ viewBox, role: "group", "aria-label": "Tasks" }, svg.defs({}, arrowhead()), parts);
  return { drawing, width, height };
}
