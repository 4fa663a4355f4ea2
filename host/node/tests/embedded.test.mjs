import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, describe, it } from "node:test";
import { pathToFileURL } from "node:url";

import { App, Client, ClosedError, HostError } from "windlass-workflows";

import { isGone, killPrograms, Program, TOKEN } from "./support/processes.mjs";
import {
  callers,
  eventually,
  folderWith,
  hasLogged,
  recordingLogger,
  rejection,
  ROOT,
  TOGETHER,
  workflow,
} from "./support/scratch.mjs";

process.env.WINDLASS_TOKEN = TOKEN;

/** Its first try lasts until it is aborted. */
function appThatResumes(keys) {
  const app = new App();
  app.activity(async function step(_, { idempotencyKey, progress, heartbeat, log, signal }) {
    keys.push(idempotencyKey);
    if (progress) return progress;
    heartbeat("half way");
    log.info("saved");
    await once(signal, "abort");
  });
  return app;
}

describe("an embedded host", TOGETHER, () => {
  after(killPrograms);

  it("runs a component beside a native step, and serves the API", async (t) => {
    const app = new App();
    app.activity("double", (document) => ({ ...document, n: document.n * 2 }));
    const cwd = folderWith({ "both.yaml": workflow("both", "[a: {call: bench.bump}, b: {call: double}]") });
    const logger = recordingLogger();
    const components = { bench: pathToFileURL(join(ROOT, "guest-activities/dist/bench.wasm")) };
    const host = await app.host({
      cwd,
      store: "data",
      workflows: ["both.yaml"],
      components,
      listen: "127.0.0.1:0",
      logger,
    });
    t.after(() => host.close());
    assert.equal((await host.run("both", { id: "a", n: 1, sleep_ms: 0, pad: "" }, { id: "a" })).n, 4);

    const [url] = await eventually(() => /http:\/\/127\.0\.0\.1:\d+/.exec(JSON.stringify(logger.lines)));
    assert.equal((await new Client(url, TOKEN).instance("a").output()).n, 4);
  });

  it("refuses a bad workflow, with its place and a remedy", async () => {
    const app = new App();
    app.activity("score", () => 1);
    const cwd = folderWith({ "bad.yaml": workflow("bad", "\n  - step: {call: scroe}") });
    const logger = recordingLogger();
    const error = await rejection(app.host({ cwd, logger }));
    assert.deepEqual(logger.lines, []);
    assert.ok(error instanceof HostError, error);
    assert.deepEqual([error.file.endsWith("bad.yaml"), error.line], [true, 3]);
    assert.match(error.help, /score/);
    assert.match(error.message, /scroe[^]*--> .*bad\.yaml:3:\d+\nhelp: /);

    app.activity({ name: "slow", timeout: "soon" }, () => 1);
    await assert.rejects(app.host({ cwd }), { name: "HostError", message: /soon/ });
    await assert.rejects(app.host({ cwd: join(cwd, "nowhere") }), { name: "HostError", message: /cannot run/ });
  });

  it("is started again when it is killed, while its client waits on", async (t) => {
    const keys = [];
    const logger = recordingLogger();
    const host = await appThatResumes(keys).host({ cwd: folderWith(callers("step")), logger });
    t.after(() => host.close());
    const output = host.run("step", {}, { id: "a" });
    await eventually(() => keys.length > 0 && hasLogged(host.instance("a"), "saved"));
    const killed = host.pid;
    process.kill(killed, "SIGKILL");

    assert.equal(await output, "half way");
    assert.deepEqual(keys, [keys[0], keys[0]]);
    assert.notEqual(host.pid, killed);
    assert.ok(logger.lines.some(({ level, message }) => level === "warn" && /ended by SIGKILL/.test(message)));
  });

  it("keeps trying when it is refused at a later start", async (t) => {
    const files = { "echo.yaml": workflow("echo", "[echo: {set: '${ . }'}]") };
    const cwd = folderWith(files);
    const logger = recordingLogger();
    const host = await new App().host({ cwd, logger });
    t.after(() => host.close());
    writeFileSync(join(cwd, "echo.yaml"), workflow("echo", "[echo: {call: nothing}]"));
    process.kill(host.pid, "SIGKILL");
    await eventually(() => logger.lines.some(({ level, message }) => level === "error" && /echo\.yaml/.test(message)));
    writeFileSync(join(cwd, "echo.yaml"), files["echo.yaml"]);
    assert.equal(await host.run("echo", 1), 1);
  });

  it("gives calls back when it is closed, and goes on at its next start", async (t) => {
    const keys = [];
    const app = appThatResumes(keys);
    const options = { cwd: folderWith(callers("step")), graceMs: 0, logger: recordingLogger() };
    const host = await app.host(options);
    const waiting = assert.rejects(host.run("step", {}, { id: "a" }), ClosedError);
    await eventually(() => keys.length > 0);
    await host[Symbol.asyncDispose]();
    await waiting;
    assert.ok(isGone(host.pid));

    const next = await app.host(options);
    t.after(() => next.close());
    assert.equal(await next.instance("a").output(), "half way");
    assert.deepEqual([keys, options.logger.lines], [[keys[0], keys[0]], []]);
  });

  it("ends with an application that is killed, whose next run loses nothing", async () => {
    const cwd = folderWith(callers("step"));
    const application = () => Program.script("application.cjs", { activity: "step", id: "a" }, { cwd });
    const first = application();
    await first.says("saved");
    await first.kill("SIGKILL");
    await eventually(() => isGone(first.said("ready")[0].child));

    const second = application();
    const { key, attempt, progress } = await second.says("output");
    assert.deepEqual([key, attempt, progress], [first.said("began")[0].key, 1, { row: 1 }]);
    assert.equal(await second.ended, 0);
  });

  it("is shared by the processes of a cluster, and taken over", async () => {
    const settings = { activity: "step", id: "a", isCluster: true };
    const cluster = Program.script("application.cjs", settings, { cwd: folderWith(callers("step")) });
    await cluster.says("saved", 2);
    const [holder, other] = cluster.said("ready");
    process.kill(holder.pid, "SIGKILL");

    const { key, pid } = await cluster.says("output");
    assert.deepEqual([key, pid], [cluster.said("began")[0].key, other.pid]);
    assert.equal(await cluster.ended, 0);
    await eventually(() => isGone(holder.child) && isGone(other.child));
  });
});
