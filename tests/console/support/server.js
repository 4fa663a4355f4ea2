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
const GUESTS = resolve(ROOT, process.env.WINDLASS_GUESTS ?? "guest-activities/dist");
const CACHE = resolve(ROOT, process.env.WINDLASS_CACHE ?? "target/compiled");

export const PATIENCE_MS = 60_000;
export const OPERATOR_TOKEN = "operator-token-for-tests";
export const TENANT_TOKEN = "tenant-token-for-tests";

const CONFIG = `
host-id = "web-1"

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

/** Runs `windlass serve` in a folder, until it listens. */
async function launch(cwd) {
  const env = { PATH: process.env.PATH, WINDLASS_CACHE: CACHE, WINDLASS_TOKEN: OPERATOR_TOKEN };
  const child = spawn(BINARY, ["serve", "--listen", "127.0.0.1:0"], { cwd, env, stdio: ["ignore", "ignore", "pipe"] });
  await once(child, "spawn");
  const closed = once(child, "close");
  process.once("exit", () => child.kill("SIGKILL"));
  const origin = await new Promise((found, failed) => {
    let printed = "";
    child.stderr.on("data", (text) => {
      printed += text;
      const match = /listening on (\S+)\s/.exec(printed);
      if (match) found(match[1]);
    });
    closed.then(() => failed(new Error(`windlass ended:\n${printed}`)));
  });
  const kill = () => {
    child.kill("SIGKILL");
    return closed;
  };
  return { origin, kill };
}

/** Serves workflows: names of files in ../workflows, or documents. */
export async function serve(workflows) {
  const cwd = await mkdtemp(join(tmpdir(), "windlass-console-"));
  await writeFile(join(cwd, "windlass.toml"), CONFIG);
  for (const [index, workflow] of workflows.entries()) {
    const file = join(cwd, `${index}.yaml`);
    if (typeof workflow === "string") await copyFile(join(import.meta.dirname, `../workflows/${workflow}.yaml`), file);
    else await writeFile(file, JSON.stringify(workflow));
  }
  let host = await launch(cwd);

  async function call(method, path, body) {
    const headers = { authorization: `Bearer ${OPERATOR_TOKEN}` };
    const response = await fetch(`${host.origin}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert.ok(response.ok, text);
    return JSON.parse(text);
  }
  const show = (id) => call("GET", `instances/${encodeURIComponent(id)}`);
  const reaches = (id, status) => eventually(`${id} is ${status}`, async () => (await show(id)).status === status);
  return {
    /** A new link that signs in. */
    async link() {
      const { stdout } = await promisify(execFile)(BINARY, ["console"], { cwd, env: {} });
      return stdout.trim();
    },
    get origin() {
      return host.origin;
    },
    call,
    show,
    reaches,
    /** Starts an instance, and waits until it has `status`. */
    async start(workflow, id, status, input = {}) {
      await call("POST", `workflows/${workflow}/instances?id=${encodeURIComponent(id)}`, input);
      await reaches(id, status);
    },
    async crashAndRestart() {
      await host.kill();
      host = await launch(cwd);
    },
    async stop() {
      await host.kill();
      await rm(cwd, { recursive: true, force: true });
    },
  };
}
