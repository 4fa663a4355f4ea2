// W1 with native steps in a Node application, on a sled store in `data`. It speaks the line protocol of
// peers/bench.py, and needs `make -C host/node tools build`.

import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

import { App } from "../../../host/node/dist/index.js";

const STEPS = 10;
const PAD = "x".repeat(140);

const chain = {
  document: { dsl: "1.0.3", namespace: "test", name: "Chain", version: "1.0.0" },
  do: Array.from({ length: STEPS }, (_, step) => ({ [`s${step}`]: { call: "bump" } })),
};

async function runOne(host, flow, id) {
  const output = await host.run(flow, { id, n: 0, sleep_ms: 0, pad: PAD }, { id });
  if (output.id !== id || output.n !== STEPS || output.sleep_ms !== 0 || output.pad !== PAD) {
    throw new Error(`the output of ${id} is wrong: ${JSON.stringify(output)}`);
  }
}

async function load(host, flow, inFlight, seconds) {
  const tag = Date.now() % 1e8;
  const began = performance.now();
  const ms = [];
  async function runLane(lane) {
    for (let count = 0; count === 0 || performance.now() - began < seconds * 1000; count++) {
      const started = performance.now();
      await runOne(host, flow, `${tag}-${lane}-${count}`);
      ms.push(performance.now() - started);
    }
  }
  await Promise.all(Array.from({ length: inFlight }, (_, lane) => runLane(lane)));
  return { elapsed_s: (performance.now() - began) / 1000, ms };
}

const app = new App();
app.activity("bump", (document) => ({ ...document, n: document.n + 1 }));
writeFileSync("Chain.json", JSON.stringify(chain));
const host = await app.host({ store: "data", workflows: ["Chain.json"] });

console.log("REPLY {}");
for await (const line of createInterface({ input: process.stdin })) {
  const [command, flow, inFlight, seconds] = line.split(" ");
  if (command !== "load") throw new Error(`unknown command: ${line}`);
  console.log(`REPLY ${JSON.stringify(await load(host, flow, Number(inFlight), Number(seconds)))}`);
}
await host.close();
