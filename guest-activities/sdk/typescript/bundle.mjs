// `node sdk/bundle.mjs` prints app.ts as a script that the host can hand to a component which was built before.
import { asSource, configFor } from "./bundle.config.mjs";
import { importFromJco } from "./jco.mjs";

// These are what `jco componentize` bundles with, so the script does what a build would.
const { bundleComponentSource } = await importFromJco("./bundle.js");
const { engineCompatPlugin } = await importFromJco("./engine-compat.js");
const { nodeBuiltinPlugin, nodeGlobals } = await importFromJco("./node-builtins/index.js");

const script = await bundleComponentSource("app.ts", {
  config: configFor(asSource),
  typescript: true,
  inject: nodeGlobals({ webGlobals: false }),
  plugins: [nodeBuiltinPlugin({ imports: [], exports: [] }), engineCompatPlugin()],
});
process.stdout.write(script);
