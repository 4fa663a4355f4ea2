// Embeds a host and runs the instance `id`. With `isCluster` it does so in two processes, one after the other.

const cluster = require("node:cluster");
const { setTimeout: sleep } = require("node:timers/promises");
const { app, say, settings } = require("./steps.cjs");

async function hasLogged(instance) {
  for await (const { event } of instance.history()) if (event === "logged") return true;
  return false;
}

async function main() {
  const host = await app.host({ store: "data" });
  say("ready", { pid: process.pid, child: host.pid });
  const instance = await host.start(settings.activity, {}, { id: settings.id });
  while (!(await hasLogged(instance))) await sleep(40);
  say("saved");
  process.send?.("saved");
  say("output", await instance.output());
  await host.close();
  cluster.worker?.disconnect();
}

if (settings.isCluster && cluster.isPrimary) cluster.fork().once("message", () => cluster.fork());
else main();
