// What a tab needs beyond the instance and its history. It is read only while that tab is open.

import { Refusal, instancePath, isRefusal } from "../api/client.js";
import { hasEnded } from "../ui/widgets.js";

const CHILD_REST_MS = 2000;

export class Lookups {
  /** @type {Map<string, {status: string, isFinal: boolean, at: number}>} */
  children = new Map();
  /** @type {Map<string, {value?: unknown, failure?: string}>} */
  answers = new Map();
  /** The save that the answers are from. */
  #answeredFor = "";
  #api;

  /** @param {Page} page */
  constructor({ api }) {
    this.#api = api;
  }

  /** @param {string[]} ids */
  async readChildren(ids) {
    /** @param {string} id */
    const read = async (id) => {
      const known = this.children.get(id);
      if (known && (known.isFinal || performance.now() - known.at < CHILD_REST_MS)) return;
      const { status, resumable } = await this.#api.get(instancePath(id)).catch((error) => {
        if (!isRefusal(error, 404)) throw error;
        return { status: "not found" };
      });
      this.children.set(id, { status, isFinal: hasEnded(status) && !resumable, at: performance.now() });
    };
    await Promise.all(ids.map(read));
  }

  /** @param {Api.Instance} instance */
  async readQueries({ id, queries, updatedAt, historyLength }) {
    const save = `${updatedAt} ${historyLength}`;
    if (save === this.#answeredFor) return;
    /** @param {string} name */
    const read = async (name) => {
      try {
        this.answers.set(name, {
          value: await this.#api.get(`${instancePath(id)}/queries/${encodeURIComponent(name)}`),
        });
      } catch (error) {
        if (!(error instanceof Refusal) || error.status >= 500) throw error;
        this.answers.set(name, { failure: error.message });
      }
    };
    await Promise.all(queries.map(read));
    this.#answeredFor = save;
  }
}
