// Places times along the timeline. A wait of days would leave no room for the work around it, so it is drawn short.

/** A stretch in which nothing happens is long if it exceeds this, and dwarfs all the shorter ones together. */
const LONG_MS = 10_000;
const DWARFS = 4;

/**
 * @param {number[]} moments Every time that will be placed.
 * @returns {{percent: (time: number) => number, cuts: number[]}} `cuts` are the middles of what was shortened.
 */
export function timeAxis(moments) {
  const times = [...new Set(moments)].sort((a, b) => a - b);
  const gaps = times.map((time, index) => time - (times[index - 1] ?? time));
  let [shorter, longest] = [0, Infinity];
  for (const gap of gaps.toSorted((a, b) => a - b)) {
    if (shorter > 0 && gap > LONG_MS && gap > shorter * DWARFS) {
      longest = shorter;
      break;
    }
    shorter += gap;
  }
  let length = 0;
  const places = new Map(times.map((time, index) => [time, (length += Math.min(gaps[index], longest))]));
  /** @param {number} time */
  const percent = (time) => ((places.get(time) ?? 0) / (length || 1)) * 100;
  const cuts = times.flatMap((time, index) => (gaps[index] > longest ? percent(time) - (longest / length) * 50 : []));
  return { percent, cuts };
}
