// Bundles the tests for Node, with host.mjs in place of every interface that the host provides.
import { fileURLToPath } from "node:url";

const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

export default {
  input: beside("sdk.test.mjs"),
  platform: "node",
  plugins: [{ name: "host", resolveId: (id) => (/^(windlass|wasi):/.test(id) ? beside("host.mjs") : null) }],
  output: { file: "target/typescript/sdk.test.mjs" },
};
