// Finds the very runs that an action would touch, and then touches those and no others.

import { STATUSES } from "../ui/widgets.js";
import { ACTIONS } from "./actions.js";

/** @typedef {({instances: Api.Summary[]} | {filter: Filter}) & {isCode?: boolean}} Selection Code has no tasks to rename. */

const RUNS_AT_ONCE = 250;

/** The sum of the server's answers to an action, or to its dry run. */
export class Tally {
  /** @type {Api.RunId[]} Those that it applies to. */
  runs = [];
  /** @type {Map<string, {count: number, ids: string[]}>} The others, by reason. */
  skipped = new Map();
  /** @type {Set<string>} */
  notes = new Set();
  /** @type {Set<string>} Those that a migration moves to. */
  deployments = new Set();

  /** @param {string} reason @param {number} count @param {string[]} [ids] */
  skip(reason, count, ids = []) {
    if (!count) return;
    const known = this.skipped.get(reason) ?? { count: 0, ids: [] };
    this.skipped.set(reason, { count: known.count + count, ids: known.ids.concat(ids) });
  }

  /** @param {Api.Affected} answer */
  add({ runs, skipped = [], notes = [], refused = [], current = 0, pending = [], deployments = [] }) {
    this.runs.push(...runs);
    for (const digest of deployments) this.deployments.add(digest);
    for (const note of notes) this.notes.add(note);
    for (const { reason, count } of skipped) this.skip(`it ${reason}`, count);
    for (const { reason, ids } of refused) this.skip(reason, ids.length, ids);
    this.skip("it has the newest deployment already", current);
    this.skip("it fits, and moves when a host next runs it", pending.length, pending);
  }
}

/** @typedef {{page: Page, action: string, options?: Query, stop: AbortSignal, onProgress: (tally: Tally) => void}} Job */

/** @param {Job} job @param {Api.Summary[]} instances */
async function planForPicked({ page, action, options }, instances) {
  const tally = new Tally();
  /** @param {Api.Summary} instance */
  const applies = ({ status }) => ACTIONS[action].appliesTo(status);
  for (const instance of instances) {
    if (!applies(instance)) tally.skip(`it is ${instance.status}`, 1, [instance.id]);
  }
  tally.add(await page.api.actOn(action, instances.filter(applies), { ...options, dryRun: true }));
  return tally;
}

/** @param {Job} job @param {Filter} filter */
async function planForMatching({ page: { api }, action, options, stop, onProgress }, filter) {
  const tally = new Tally();
  const statuses = filter.status ? filter.status.split(",").map((status) => status.trim()) : STATUSES;
  // They are named to the server, which resumes a faulted instance only then, but then also a waiting one.
  const taken = statuses.filter(ACTIONS[action].appliesTo);
  for (const status of new Set(statuses.filter((each) => !taken.includes(each)))) {
    const { total } = await api.get("instances", { ...filter, status, total: true, limit: 1 });
    tally.skip(`it is ${status}`, total);
  }
  if (!taken.length) return tally;
  let after = null;
  do {
    /** @type {Api.Affected} */
    const answer = await api.post(`actions/${action}`, {
      ...filter,
      ...options,
      status: taken.join(),
      dryRun: true,
      after,
    });
    tally.add(answer);
    onProgress(tally);
    after = answer.next;
  } while (after && !stop.aborted);
  return tally;
}

/** A dry run. @param {Job} job @param {Selection} selection */
export const plan = (job, selection) =>
  "filter" in selection ? planForMatching(job, selection.filter) : planForPicked(job, selection.instances);

/**
 * Takes each batch off `runs` once it is answered, so that another call goes on after a failure.
 * @param {Job} job @param {Api.RunId[]} runs @param {Tally} done
 */
export async function carryOut({ page, action, options, stop, onProgress }, runs, done) {
  while (runs.length && !stop.aborted) {
    done.add(await page.api.actOn(action, runs.slice(0, RUNS_AT_ONCE), options));
    runs.splice(0, RUNS_AT_ONCE);
    onProgress(done);
  }
}
