// Times and lengths of time, by the store's clock.

import { html } from "./dom.js";
import { hasEnded } from "./widgets.js";

/** @type {[string, number][]} */
const UNITS = [
  ["d", 864e5],
  ["h", 36e5],
  ["min", 6e4],
];

let aheadMs = 0;

/** @param {string} time */
export function setServerTime(time) {
  aheadMs = Date.parse(time) - Date.now();
}

export const now = () => Date.now() + aheadMs;

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1) return "<1 ms";
  if (ms < 1000) return `${Math.floor(ms)} ms`;
  if (ms < 10_000) return `${Math.floor(ms / 100) / 10} s`;
  const [seconds, minutes, hours, days] = [1e3, 6e4, 36e5, 864e5].map((unit) => Math.floor(ms / unit));
  if (seconds < 60) return `${seconds} s`;
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return hours < 24 ? `${hours} h ${minutes % 60} min` : `${days} d ${hours % 24} h`;
}

/** Such as "3 min ago" or "in 4 s", with the exact time as its tooltip. @param {string} time */
export function relative(time) {
  const ms = Date.parse(time) - now();
  const [unit, unitMs] = UNITS.find(([, size]) => Math.abs(ms) >= size * 1.5) ?? ["s", 1000];
  const length = `${Math.round(Math.abs(ms) / unitMs)} ${unit}`;
  const text = Math.abs(ms) < 1000 ? "now" : ms < 0 ? `${length} ago` : `in ${length}`;
  return html.time({ datetime: time, title: time }, text);
}

/** The date and time in UTC, as the API and the filters have them. @param {string | number} time */
export function clock(time) {
  const exact = new Date(time).toISOString();
  return html.time({ datetime: exact }, exact.replace("T", " ").replace("Z", " UTC"));
}

/** How long it ran, or has run. @param {Api.Summary} instance */
export const age = ({ status, createdAt, updatedAt }) =>
  duration((hasEnded(status) ? Date.parse(updatedAt) : now()) - Date.parse(createdAt));
