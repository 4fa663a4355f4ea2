// Measures instances a second. The counts by status would not do, since a purge lowers them.

import { now } from "../ui/time.js";

/** @typedef {{started: number, completed?: number, faulted?: number}} Rates */

/** From the counters of the hosts, which only the operator sees, and which cover all tenants. */
export class HostMeter {
  /** @type {Map<string, {at: number, counters: Api.Load["counters"], rates?: Required<Rates>}>} */
  #reports = new Map();

  /** @param {Api.Host[]} hosts @returns {Rates | undefined} */
  measure(hosts) {
    const earlier = this.#reports;
    this.#reports = new Map();
    for (const { id, epoch, leaseUntil, load } of hosts) {
      if (!load) continue;
      const key = `${id} ${epoch}`;
      const before = earlier.get(key);
      // A host reports as it renews its lease.
      const at = Date.parse(leaseUntil);
      if (!before || at <= before.at) {
        this.#reports.set(key, before ?? { at, counters: load.counters });
        continue;
      }
      /** @param {keyof Api.Load["counters"]} name */
      const rate = (name) => ((load.counters[name] - before.counters[name]) * 1000) / (at - before.at);
      const rates = {
        started: rate("instancesStarted"),
        completed: rate("instancesCompleted"),
        faulted: rate("instancesFaulted"),
      };
      this.#reports.set(key, { at, counters: load.counters, rates });
    }
    const known = [...this.#reports.values()].flatMap(({ rates }) => rates ?? []);
    /** @param {keyof Rates} name */
    const sum = (name) => known.reduce((total, rates) => total + rates[name], 0);
    return known.length ? { started: sum("started"), completed: sum("completed"), faulted: sum("faulted") } : undefined;
  }
}

/** A start is stored a little after its time. */
const LAG_MS = 1000;

/** A tenant's starts, by their times. */
export class StartMeter {
  #since = now() - 2 * LAG_MS;

  /** @param {Page} page @returns {Promise<Rates>} */
  async measure({ api }) {
    const since = this.#since;
    const before = Math.max(now() - LAG_MS, since + 1);
    const window = { since: new Date(since).toISOString(), before: new Date(before).toISOString() };
    const { total } = await api.get("instances", { ...window, total: true, limit: 1 });
    this.#since = before;
    return { started: (total * 1000) / (before - since) };
  }
}
