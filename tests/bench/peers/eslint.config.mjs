import { createRequire } from "node:module";

// `make -C guest-activities tools` installs there, where an import would not look.
const tools = new URL("../../../guest-activities/.tools/", import.meta.url);
const typescript = createRequire(tools)("typescript-eslint");

export default [
  ...typescript.configs.recommended,
  // The drivers find their packages through NODE_PATH, which only `require` reads.
  { rules: { "@typescript-eslint/no-require-imports": "off" } },
];
