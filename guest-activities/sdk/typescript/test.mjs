// `node sdk/test.mjs FILE…` runs tests in Node, on the code as a build would rewrite it, with no component.
import { spawnSync } from "node:child_process";
import { basename, resolve } from "node:path";
import { fileURLToPath } from "node:url";

import { GLOBALS, globalsFirst, transform } from "./bundle.config.mjs";
import { importFromJco } from "./jco.mjs";
import { rewriting } from "./rewrite.mjs";

const HOST = fileURLToPath(new URL("testing/host.mjs", import.meta.url));
const host = { name: "host", resolveId: (id) => (/^(windlass|wasi):/.test(id) ? HOST : null) };
// Node before 21 has JSON source text access only behind a flag.
const FLAGS = ["--enable-source-maps", ...(JSON.rawJSON ? [] : ["--harmony-json-parse-with-source"])];
// The engine has none, and a polyfill installs itself only then.
const WITHOUT_INTL = "delete globalThis.Intl;";

const files = process.argv.slice(2);
if (files.length === 0) {
  console.error("name the test files, as in `node sdk/test.mjs app.test.ts`");
  process.exit(2);
}

const { build } = await importFromJco("rolldown");
for (const input of files) {
  const file = resolve("node_modules/.cache/windlass", `${basename(input)}.mjs`);
  await build({
    input,
    platform: "node",
    plugins: [rewriting({ always: true }), globalsFirst(GLOBALS), host],
    transform,
    output: { file, sourcemap: true, codeSplitting: false, intro: WITHOUT_INTL },
  });
  const { status } = spawnSync(process.execPath, [...FLAGS, file], { stdio: "inherit" });
  if (status !== 0) process.exitCode = 1;
}
