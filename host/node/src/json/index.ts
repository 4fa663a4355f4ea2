/** JSON that keeps large integers exact. */

export { parse } from "./parse.js";
export { stringify } from "./stringify.js";
