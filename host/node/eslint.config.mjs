import { createRequire } from "node:module";

// `make -C guest-activities tools` installs there, where an import would not look.
const tools = new URL("../../guest-activities/.tools/", import.meta.url);
const typescript = createRequire(tools)("typescript-eslint");
const source = ["**/src/**/*.ts"];

export default [
  { ignores: ["**/dist", "**/native/bin"] },
  ...typescript.configs.recommended,
  ...typescript.configs.recommendedTypeCheckedOnly.map((config) => ({ ...config, files: source })),
  {
    files: source,
    languageOptions: { parserOptions: { project: "tsconfig.json", tsconfigRootDir: import.meta.dirname } },
  },
  { files: ["**/*.cjs"], rules: { "@typescript-eslint/no-require-imports": "off" } },
];
