// The end of an instance's history. Opening a page costs one small request, however long the history is.

import { get, instancePath } from "../api/client.js";

const FIRST_PAGE = 200;
const LARGEST_PAGE = 1000;
/** This many entries are fetched without being asked for, once the page is open. */
const KEPT = 5000;

export class RecentHistory {
  /** @type {Api.Entry[]} */
  entries = [];
  /** The index of the first of them. */
  from = 0;
  #wanted = KEPT;
  #id;
  #signal;

  /** @param {string} id @param {AbortSignal} signal */
  constructor(id, signal) {
    this.#id = id;
    this.#signal = signal;
  }

  /** @param {number} from @param {number} limit @returns {Promise<Api.Entry[]>} */
  async fetch(from, limit) {
    return (await get(`${instancePath(this.#id)}/history`, { from, limit }, this.#signal)).entries;
  }

  /** Whether `extend` has more to fetch. */
  get isShort() {
    return this.from > 0 && this.entries.length < this.#wanted;
  }

  wantMore() {
    this.#wanted = Math.max(this.#wanted, this.entries.length + LARGEST_PAGE);
  }

  /** Fetches what is new, or only the end of it if that is a lot. @param {number} total */
  async catchUp(total) {
    const end = this.from + this.entries.length;
    if (total === end) return;
    const isJoined = this.entries.length > 0 && total > end && total - end <= LARGEST_PAGE;
    const from = isJoined ? end : Math.max(0, total - FIRST_PAGE);
    const fresh = await this.fetch(from, total - from);
    this.entries = (isJoined ? this.entries.concat(fresh) : fresh).slice(-this.#wanted);
    this.from = from + fresh.length - this.entries.length;
  }

  /** Fetches the page before what it has. */
  async extend() {
    const limit = Math.min(this.from, LARGEST_PAGE, this.#wanted - this.entries.length);
    const earlier = await this.fetch(this.from - limit, limit);
    this.entries = earlier.concat(this.entries);
    this.from -= limit;
  }
}
