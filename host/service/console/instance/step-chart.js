// The diagram of an instance of a workflow in code. It grows with the steps, and folds what is too long or too wide.

import { Diagram } from "../diagram/diagram.js";
import { layOut } from "../diagram/layout.js";
import { inOrder } from "../diagram/overlap.js";
import { count, hasEnded, plural } from "../ui/widgets.js";
import { TakenSteps, cardOf } from "./taken-steps.js";

/** @typedef {import("./runs.js").Run} Run */
/** @typedef {import("./taken-steps.js").Taken} Taken */
/** @typedef {import("../diagram/overlap.js").Part<Taken>} Part */
/** @typedef {import("../diagram/steps.js").Step} Step */

const ROWS_AT_ONCE = 50;
const LANES_AT_ONCE = 4;
/** The places of folds begin with these. */
const EARLIER = "earlier-";
const BESIDE = "beside-";

/** @param {Partial<Step>} parts @param {boolean} [isOver] Only then does a line leave it. @returns {Step} */
const step = (parts, isOver = true) => ({
  name: "",
  path: "",
  definition: {},
  kind: "",
  caption: "",
  cases: [],
  exits: isOver ? [{ target: "continue" }] : [],
  ...parts,
});

/** @param {Part[]} parts @returns {Taken[]} */
const takenIn = (parts) => parts.flatMap((part) => ("one" in part ? part.one : part.lanes.flatMap(takenIn)));

/** @param {Taken[]} steps */
const areOver = (steps) => steps.every(({ to }) => to !== Infinity);

/** Which lanes are the last to be folded: those with trouble, then those under way. @param {Part[]} lane */
function urgency(lane) {
  const steps = takenIn(lane);
  if (steps.some(({ mark }) => mark.state === "faulted" || mark.state === "not undone")) return 2;
  return areOver(steps) ? 0 : 1;
}

export class StepChart {
  #rows = ROWS_AT_ONCE;
  #lanes = LANES_AT_ONCE;
  /** What the drawing was made from. */
  #drawn = "";
  /** @type {{instance: Api.Instance, taken: TakenSteps} | undefined} */
  #shown;
  #history;
  #refresh;

  /** @param {import("./recent-history.js").RecentHistory} history @param {() => void} refresh @param {(place: string) => void} onSelect */
  constructor(history, refresh, onSelect) {
    this.#history = history;
    this.#refresh = refresh;
    /** @param {string} place */
    const choose = (place) => {
      if (place.startsWith(EARLIER)) this.#showEarlier();
      else if (place.startsWith(BESIDE)) this.#showMoreLanes();
      else onSelect(place);
    };
    this.diagram = new Diagram(layOut({ steps: [], functions: [] }), choose, "step");
  }

  /** @param {Api.Instance} instance @param {Run[]} runs */
  show(instance, runs) {
    this.#shown = { instance, taken: new TakenSteps(instance, runs) };
    this.#draw();
  }

  /** @param {string} place */
  placeOf(place) {
    return place;
  }

  /** @param {Run} run @param {string} place */
  isAt(run, place) {
    return run.kind !== "backoff" && this.#shown?.taken.byRun.get(run)?.place === place;
  }

  /** @param {Run} run @param {string} place */
  isWithin(run, place) {
    let taken = this.#shown?.taken.byRun.get(run);
    while (taken && taken.place !== place) taken = taken.parent;
    return Boolean(taken);
  }

  /** @param {string} place */
  describe(place) {
    const taken = this.#shown?.taken.byPlace.get(place);
    return { name: taken ? cardOf(taken).title : "An earlier step", definition: undefined };
  }

  #showEarlier() {
    this.#rows += 2 * ROWS_AT_ONCE;
    if (!this.#draw()) this.#history.wantMore();
    this.#refresh();
  }

  #showMoreLanes() {
    this.#lanes += 2 * LANES_AT_ONCE;
    this.#draw();
  }

  /** Returns whether the drawing has changed. */
  #draw() {
    if (!this.#shown) return false;
    const { instance, taken } = this.#shown;
    const parts = inOrder(taken.outermost);
    const steps = this.#list(parts, this.#history.hasEarlier);
    const plan = { steps, functions: [], goesOn: !hasEnded(instance.status) };
    const text = JSON.stringify(plan);
    const hasChanged = text !== this.#drawn;
    if (hasChanged) this.diagram.replace(layOut(plan));
    this.#drawn = text;
    const marks = new Map([...taken.byPlace].map(([place, { mark }]) => [place, mark]));
    this.diagram.mark(marks, this.diagram.paths.at(-1));
    return hasChanged;
  }

  /** @param {Part[]} parts @param {boolean} [hasUnread] Whether history has steps before these. @returns {Step[]} */
  #list(parts, hasUnread = false) {
    const steps = parts.slice(-this.#rows).map((part) => ("one" in part ? this.#card(part.one) : this.#fork(part)));
    const folded = takenIn(parts.slice(0, -this.#rows));
    if (!folded.length && !hasUnread) return steps;
    const name = hasUnread ? "Earlier steps" : plural(folded.length, "earlier step");
    const path = EARLIER + (hasUnread ? "unread" : folded[0].place);
    return [step({ name, path, kind: "plus", caption: "Select to show more" }), ...steps];
  }

  /** @param {Taken} taken */
  #card(taken) {
    const body = taken.inner.length ? this.#list(inOrder(taken.inner)) : undefined;
    return step({ ...cardOf(taken), path: taken.place, body }, areOver([taken]));
  }

  /** @param {{lanes: Part[][]}} part */
  #fork(part) {
    // A fold takes the room of a lane, so it never stands for only one.
    const room = part.lanes.length > this.#lanes + 1 ? this.#lanes : Infinity;
    const ranked = part.lanes.map((lane) => ({ lane, rank: urgency(lane) })).sort((a, b) => b.rank - a.rank);
    const kept = new Set(ranked.slice(0, room).map(({ lane }) => lane));
    const lanes = part.lanes.filter((lane) => kept.has(lane)).map((lane) => this.#list(lane));
    const folded = part.lanes.filter((lane) => !kept.has(lane)).flatMap(takenIn);
    if (folded.length) {
      const open = folded.filter((taken) => !areOver([taken])).length;
      const name = `${count(folded.length)} more steps`;
      const caption = open ? `${count(open)} under way` : "Select to show more";
      lanes.push([step({ name, path: BESIDE + folded[0].place, kind: "plus", caption }, !open)]);
    }
    return step({ lanes }, areOver(takenIn([part])));
  }
}
