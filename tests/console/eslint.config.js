// Run from the repository's root, since the console lies outside this folder.

import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.browser }, rules: { eqeqeq: "error", "prefer-const": "error" } },
  { files: ["tests/console/**"], languageOptions: { globals: globals.node } },
];
