// The end of an instance's history. Opening a page costs one small request, however long the history is.

import { instancePath } from "../api/client.js";

const FIRST_PAGE = 200;
const LARGEST_PAGE = 1000;
/** This many entries are fetched without being asked for, once the page is open. */
const KEPT = 5000;

export class RecentHistory {
  /** @type {Api.Entry[]} */
  entries = [];
  #wanted = KEPT;
  #api;
  #path;

  /** @param {Page} page */
  constructor({ api, name }) {
    this.#api = api;
    this.#path = `${instancePath(name)}/history`;
  }

  /** The position of the first entry that it has. */
  get from() {
    return this.entries.at(0)?.position ?? 0;
  }

  get end() {
    return (this.entries.at(-1)?.position ?? -1) + 1;
  }

  /** Whether there are entries before those that it has. One that stands for dropped ones may have none before it. */
  get hasEarlier() {
    return this.from > 0 && this.entries[0].event !== "dropped";
  }

  /** Whether `extend` has more to fetch. */
  get isShort() {
    return this.hasEarlier && this.entries.length < this.#wanted;
  }

  /** One page, which ends early at a gap. @param {number} from @param {number} limit @returns {Promise<Api.Entry[]>} */
  async page(from, limit) {
    /** @type {{from: number, entries: Api.Entry[]}} */
    const page = await this.#api.get(this.#path, { from, limit });
    return page.entries.map((entry, offset) => ({ ...entry, position: page.from + offset }));
  }

  /** @param {number} from @param {number} to @returns {Promise<Api.Entry[]>} */
  async #range(from, to) {
    /** @type {Api.Entry[]} */
    const entries = [];
    for (let next = from; next < to;) {
      const page = await this.page(next, Math.min(to - next, LARGEST_PAGE));
      if (!page.length) break;
      entries.push(...page.filter(({ position }) => position < to));
      next = page[page.length - 1].position + 1;
    }
    return entries;
  }

  /** From within a gap its size is not known, nor what lies before it. @param {number} from @param {number} to */
  async #rangeWithWholeGap(from, to) {
    const entries = await this.#range(from, to);
    return from > 0 && entries[0]?.event === "dropped" ? this.#range(0, to) : entries;
  }

  wantMore() {
    this.#wanted = Math.max(this.#wanted, this.entries.length + LARGEST_PAGE);
  }

  /** Fetches what is new, or only the end of it if that is a lot. @param {number} total */
  async catchUp(total) {
    if (total <= this.end) return;
    const isJoined = this.entries.length > 0 && total - this.end <= LARGEST_PAGE;
    const entries = isJoined
      ? this.entries.concat(await this.#range(this.end, total))
      : await this.#rangeWithWholeGap(Math.max(0, total - FIRST_PAGE), total);
    this.entries = entries.slice(-this.#wanted);
  }

  /** Fetches the page before what it has. */
  async extend() {
    const limit = Math.min(this.from, LARGEST_PAGE, this.#wanted - this.entries.length);
    const earlier = await this.#rangeWithWholeGap(this.from - limit, this.from);
    // With nothing there, the gap has grown over what this page holds.
    if (!earlier.length) this.#wanted = this.entries.length;
    this.entries = earlier.concat(this.entries);
  }

  /** Puts whole data in place of what an entry has cut, as far as history has kept it. @param {Api.Entry} entry */
  async fillIn(entry) {
    const { entries } = await this.#api.get(this.#path, { from: entry.position, limit: 1, full: true });
    const isStillThere = entries[0]?.at === entry.at && entries[0].event === entry.event;
    Object.assign(entry, isStillThere && entries[0], { isWhole: true });
  }
}
