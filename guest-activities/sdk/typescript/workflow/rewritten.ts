/** What the build makes the project's own code call. `rewrite.mjs` says where. Outside a workflow they do nothing. */

export * from "./rewritten-callbacks.ts";
export * from "./rewritten-calls.ts";
export * from "./rewritten-cancels.ts";
