/** JSON that keeps large integers exact. */

export { parse, stringify } from "./exact-json.ts";
