import { createRequire } from "node:module";

// `make tools` installs into .tools, where an import would not look.
const typescript = createRequire(new URL(".tools/", import.meta.url))("typescript-eslint");

export default [
  { ignores: [".tools", "target", "node_modules"] },
  ...typescript.configs.recommended,
  ...typescript.configs.recommendedTypeCheckedOnly.map((config) => ({ ...config, files: ["**/*.ts"] })),
  { files: ["**/*.ts"], languageOptions: { parserOptions: { project: "tsconfig.json", tsconfigRootDir: import.meta.dirname } } },
];
