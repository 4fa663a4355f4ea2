/** Lines for the instance's history. `console.log` goes there too. */

import { type Level, write } from "windlass:activity/log@0.1.0";

const at = (level: Level) => (message: string) => write(level, String(message).toWellFormed());

/** Writes a line at level `debug`. */
export const debug = at("debug");
/** Writes a line at level `info`. */
export const info = at("info");
/** Writes a line at level `warn`. */
export const warn = at("warn");
/** Writes a line at level `error`. */
export const error = at("error");
