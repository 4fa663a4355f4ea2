// The real binary, serving a scratch project.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFile, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

const ROOT = resolve(import.meta.dirname, "../../..");
const BINARY = resolve(ROOT, process.env.WINDLASS_BIN ?? "target/debug/windlass");
export const GUESTS = resolve(ROOT, process.env.WINDLASS_GUESTS ?? "guest-activities/dist");
const CACHE = resolve(ROOT, process.env.WINDLASS_CACHE ?? "target/compiled");

export const PATIENCE_MS = Number(process.env.WINDLASS_PATIENCE_MS ?? 60_000);
export const OPERATOR_TOKEN = "operator-token-for-tests";
export const TENANT_TOKEN = "tenant-token-for-tests";

const CONFIG = `
[databases]
shop = "sqlite:shop.db"

[activities.shop]
component = ${JSON.stringify(join(GUESTS, "shop.wasm"))}
databases = ["shop"]
concurrency = 8
rate = "100/s"
breaker = { failures = 20, pause = "10s" }

[activities.probe]
component = ${JSON.stringify(join(GUESTS, "probe.wasm"))}
timeout = "10m"

[activities.narrow]
component = ${JSON.stringify(join(GUESTS, "probe.wasm"))}
concurrency = 1
breaker = { failures = 3, pause = "1h" }

[activities.hasty]
component = ${JSON.stringify(join(GUESTS, "probe.wasm"))}
timeout = "300ms"
# With a grant, the outcome of a call that times out is unknown.
databases = ["shop"]

[tenants.acme]
token = "${TENANT_TOKEN}"
`;

/** Waits until `find` gives something, and returns that. */
export async function eventually(what, find) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(50)) {
    const found = await find();
    if (found) return found;
  }
  assert.fail(`it never happened that ${what}`);
}

/**
 * Runs a program until it has printed `ready`. It ends with the tests at the latest.
 * @param {string} program @param {string[]} args @param {import("node:child_process").SpawnOptions} options @param {RegExp} ready
 */
export async function runUntil(program, args, options, ready) {
  const child = spawn(program, args, { ...options, stdio: ["ignore", "ignore", "pipe"] });
  await once(child, "spawn");
  const closed = once(child, "close");
  const killAtExit = () => child.kill("SIGKILL");
  process.once("exit", killAtExit);
  closed.then(() => process.off("exit", killAtExit));
  const match = await new Promise((found, failed) => {
    let printed = "";
    child.stderr.on("data", (text) => {
      printed += text;
      if (ready.test(printed)) found(ready.exec(printed));
    });
    closed.then(() => failed(new Error(`${program} ended:\n${printed}`)));
  });
  /** @param {NodeJS.Signals} [signal] */
  const kill = (signal = "SIGKILL") => {
    child.kill(signal);
    return closed;
  };
  return { match, kill, signal: (/** @type {NodeJS.Signals} */ name) => child.kill(name) };
}

/** Runs `windlass serve` in a folder. @param {string} cwd @param {string[]} args @param {string} [address] */
export async function launch(cwd, args, address = "127.0.0.1:0") {
  const env = { PATH: process.env.PATH, WINDLASS_CACHE: CACHE, WINDLASS_TOKEN: OPERATOR_TOKEN };
  const host = await runUntil(BINARY, ["serve", "--listen", address, ...args], { cwd, env }, /listening on (\S+)\s/);
  return { ...host, origin: host.match[1] };
}

/** @param {string} name @param {object[]} tasks @param {object} [about] More members of `document`. */
export const workflow = (name, tasks, about) => ({
  document: { dsl: "1.0.3", namespace: "test", name, version: "1.0.0", ...about },
  do: tasks,
});

/** @param {string} config @param {(string | object)[]} workflows Names of files in ../workflows, or documents. */
async function writeProject(config, workflows) {
  const folder = await mkdtemp(join(tmpdir(), "windlass-console-"));
  await writeFile(join(folder, "windlass.toml"), config);
  for (const [index, workflow] of workflows.entries()) {
    const file = join(folder, `${index}.yaml`);
    if (typeof workflow === "string") await copyFile(join(import.meta.dirname, `../workflows/${workflow}.yaml`), file);
    else await writeFile(file, JSON.stringify(workflow));
  }
  return folder;
}

/** A project with the test components. @param {(string | object)[]} workflows @param {string} [settings] Top-level ones. */
export const scratchProject = (workflows, settings = "") => writeProject(`${settings}\n${CONFIG}`, workflows);

/** The API as the operator. @param {() => string} origin @param {string} [tenant] */
export function apiOf(origin, tenant = "default") {
  /** @param {string} method @param {string} path @param {unknown} [body] */
  async function call(method, path, body) {
    const headers = { authorization: `Bearer ${OPERATOR_TOKEN}`, "windlass-tenant": tenant };
    const response = await fetch(`${origin()}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert.ok(response.ok, text);
    return JSON.parse(text);
  }
  /** It stays until `signal` fires. @param {object} offer @param {AbortSignal} signal */
  async function connectWorker(offer, signal) {
    const headers = { authorization: `Bearer ${OPERATOR_TOKEN}`, "windlass-tenant": tenant };
    const request = { method: "POST", headers, body: JSON.stringify(offer), signal };
    const response = await fetch(`${origin()}/v1/workers/${crypto.randomUUID()}`, request);
    assert.equal(response.status, 200);
    response.text().catch(() => {});
  }
  /** @param {string[]} args @param {string} [cwd] */
  async function command(args, cwd) {
    const env = { WINDLASS_SERVER: origin(), WINDLASS_TOKEN: OPERATOR_TOKEN, WINDLASS_CACHE: CACHE };
    return (await promisify(execFile)(BINARY, args, { cwd, env })).stdout.trim();
  }
  /** @param {string} id */
  const show = (id) => call("GET", `instances/${encodeURIComponent(id)}`);
  /** @param {string} id @param {string} status */
  const reaches = (id, status) => eventually(`${id} is ${status}`, async () => (await show(id)).status === status);
  /** @param {string} selector */
  const count = async (selector) => (await call("GET", `instances?${selector}&total=true&limit=1`)).total;
  return {
    call,
    connectWorker,
    command,
    show,
    reaches,
    count,
    /** Starts an instance, and waits until it has `status`. */
    async start(workflow, id, status, input = {}) {
      await call("POST", `workflows/${workflow}/instances?id=${encodeURIComponent(id)}`, input);
      await reaches(id, status);
    },
    /** @param {string} workflow @param {number} amount @param {string} status @param {unknown} [input] */
    async startMany(workflow, amount, status, input = {}) {
      const selector = `workflow=${workflow}&status=${status}`;
      const wanted = (await count(selector)) + amount;
      await Promise.all(Array.from({ length: amount }, () => call("POST", `workflows/${workflow}/instances`, input)));
      await eventually(`${wanted} are ${status}`, async () => (await count(selector)) === wanted);
    },
    /** Deploys a project that has no components. @param {string} project @param {(string | object)[]} workflows */
    async deploy(project, workflows) {
      const cwd = await writeProject(`project = "${project}"`, workflows);
      await command(["deploy", "--tenant", tenant], cwd).finally(() => rm(cwd, { recursive: true }));
    },
  };
}

/** One host on sled. @param {(string | object)[]} workflows @param {string} [settings] */
export async function serve(workflows, settings) {
  const cwd = await scratchProject(workflows, settings);
  const args = ["--host-id", "web-1"];
  let host = await launch(cwd, args);
  const origin = host.origin;
  return {
    ...apiOf(() => origin),
    origin,
    acme: apiOf(() => origin, "acme"),
    /** A new link that signs in. */
    async link() {
      const { stdout } = await promisify(execFile)(BINARY, ["console"], { cwd, env: {} });
      return stdout.trim();
    },
    signal: (/** @type {NodeJS.Signals} */ name) => host.signal(name),
    async crashAndRestart() {
      await host.kill();
      host = await launch(cwd, args, new URL(origin).host);
    },
    async stop() {
      await host.kill();
      await rm(cwd, { recursive: true, force: true });
    },
  };
}
