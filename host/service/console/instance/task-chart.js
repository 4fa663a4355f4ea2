// The diagram of an instance whose tasks are in its workflow's document.

import { Diagram } from "../diagram/diagram.js";
import { layOut } from "../diagram/layout.js";
import { definitionAt, readWorkflow } from "../diagram/steps.js";
import { taskName } from "../ui/widgets.js";
import { marksOf } from "./marks.js";

/** @typedef {import("./runs.js").Run} Run */

/** A task's path without its place in each list. @param {string} path */
const namesIn = (path) => path.replace(/(?<=\/(?:do|try|branches|compensate))\/\d+(?=\/)/g, "");

export class TaskChart {
  #workflow;
  #paths;
  #pathsByNames;

  /** @param {any} workflow @param {(place: string) => void} onSelect */
  constructor(workflow, onSelect) {
    this.#workflow = workflow;
    this.diagram = new Diagram(layOut(readWorkflow(workflow)), onSelect);
    this.#paths = new Set(this.diagram.paths);
    this.#pathsByNames = new Map(this.diagram.paths.map((path) => [namesIn(path), path]));
  }

  /** @param {Api.Instance} instance @param {Run[]} runs */
  show(instance, runs) {
    this.diagram.mark(marksOf(runs, instance, (task) => this.placeOf(task)));
  }

  /** Where a task is now, if a migration has shifted it since history named it. @param {string} path */
  placeOf(path) {
    return this.#paths.has(path) ? path : (this.#pathsByNames.get(namesIn(path)) ?? path);
  }

  /** @param {Run} run @param {string} place */
  isAt(run, place) {
    return run.kind === "task" && this.placeOf(run.path) === place;
  }

  /** @param {Run} run @param {string} place */
  isWithin(run, place) {
    return `${this.placeOf(run.path)}/`.startsWith(`${place}/`);
  }

  /** @param {string} place */
  describe(place) {
    return { name: taskName(place), definition: definitionAt(this.#workflow, place) };
  }
}
