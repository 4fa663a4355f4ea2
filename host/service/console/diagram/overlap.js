// Sorts things that each lasted a while into those that came in turn and those that ran side by side.

/** @typedef {{from: number, to: number}} Span */
/** @template T @typedef {{one: T} | {lanes: Part<T>[][]}} Part */

/** Deeper than this, lanes hold no further lanes, so that a drawing cannot become an endless staircase. */
const DEEPEST = 3;

/** Cuts wherever nothing is under way. @template {Span} T @param {T[]} spans By their starts. */
function clusters(spans) {
  /** @type {T[][]} */
  const found = [];
  let busyUntil = -Infinity;
  for (const span of spans) {
    if (span.from > busyUntil) found.push([]);
    found[found.length - 1].push(span);
    busyUntil = Math.max(busyUntil, span.to);
  }
  return found;
}

/** Each goes below the one that ended last before it, which it most likely follows from. @template {Span} T @param {T[]} spans */
function packed(spans) {
  /** @type {T[][]} */
  const lanes = [];
  /** @param {T[]} lane */
  const endOf = (lane) => lane[lane.length - 1].to;
  for (const span of spans) {
    const free = lanes.filter((lane) => endOf(lane) < span.from);
    if (free.length) free.reduce((latest, lane) => (endOf(lane) > endOf(latest) ? lane : latest)).push(span);
    else lanes.push([span]);
  }
  return lanes.map((lane) => lane.map((one) => ({ one })));
}

/** One that overlaps all the others has a lane to itself. @template {Span} T @param {T[]} cluster @param {number} depth @returns {Part<T>[][]} */
function lanesOf(cluster, depth) {
  const lastStart = cluster[cluster.length - 1].from;
  const firstEnd = cluster.reduce((first, { to }) => Math.min(first, to), Infinity);
  /** @param {T} span */
  const overlapsAll = ({ from, to }) => from <= firstEnd && to >= lastStart;
  const own = cluster.filter(overlapsAll).map((one) => [{ one }]);
  const others = cluster.filter((span) => !overlapsAll(span));
  const canNest = depth < DEEPEST && clusters(others).length > 1;
  return canNest ? [...own, inOrder(others, depth + 1)] : [...own, ...packed(others)];
}

/** @template {Span} T @param {T[]} spans @param {number} [depth] @returns {Part<T>[]} */
export function inOrder(spans, depth = 1) {
  return clusters(spans.toSorted((a, b) => a.from - b.from)).map((cluster) =>
    cluster.length === 1 ? { one: cluster[0] } : { lanes: lanesOf(cluster, depth) },
  );
}
