import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";

import { AccessError, App, Client, InvalidError, UnreachableError } from "windlass-workflows";

import { killPrograms, Program, serve, TOKEN } from "./support/processes.mjs";
import { inTurn, proxyTo } from "./support/proxy.mjs";
import {
  all,
  callers,
  eventually,
  folderWith,
  hasLogged,
  recordingLogger,
  ROOT,
  TOGETHER,
} from "./support/scratch.mjs";

/** Each case has an activity of its own, so that it gets no other's calls. */
const NAMES = ["killed", "frozen", "patient", "hasty", "broken", "lossy", "moved", "limited", "secure", "busy"];

function project() {
  const declarations = NAMES.map((name) => `${name} = {}`).join("\n");
  return folderWith({ ...callers(...NAMES), "windlass.toml": `[workers]\n${declarations}` });
}

describe("a worker", TOGETHER, () => {
  const folder = project();
  let url;
  let client;
  before(async () => {
    ({ url } = await serve(folder));
    client = new Client(url, TOKEN);
  });
  after(killPrograms);

  async function tokenFor(activity) {
    const args = ["token", "create", "--role", "worker", "--activity", activity, "--server", url];
    const command = new Program(process.execPath, [join(ROOT, "host/node/dist/command.js"), ...args], {
      env: { WINDLASS_TOKEN: TOKEN },
    });
    let token = "";
    command.child.stdout.on("data", (piece) => (token += piece));
    assert.equal(await command.ended, 0, command.lines.join("\n"));
    return token;
  }

  /** A worker in a process of its own, once the host has saved its call's progress. */
  async function atWork(activity, options) {
    const worker = Program.script("worker.cjs", { activity, url, token: TOKEN, options });
    const until = join(folder, activity);
    const instance = await client.start(activity, { until });
    await eventually(() => hasLogged(instance, "at row 1"));
    return { worker, instance, first: await worker.says("began"), letItEnd: () => writeFileSync(until, "") };
  }

  /** A worker in this process, for the length of `use`. */
  async function withWorker({ activity, run, at = url, token = TOKEN, ...options }, use) {
    const app = new App();
    app.activity(activity, run);
    const stop = new AbortController();
    const working = app.work(at, token, { signal: stop.signal, logger: recordingLogger(), ...options });
    try {
      return await Promise.race([use(), working]);
    } finally {
      stop.abort();
      await working;
    }
  }

  function takeOver(activity, instance) {
    const run = (_, { idempotencyKey, attempt, progress }) => ({
      key: idempotencyKey,
      attempt,
      progress,
      isHeir: true,
    });
    return withWorker({ activity, run }, () => instance.output());
  }

  it("that is killed loses its call to another, with its key and progress", async () => {
    const { worker, instance, first } = await atWork("killed");
    await worker.kill("SIGKILL");
    assert.deepEqual(await takeOver("killed", instance), {
      key: first.key,
      attempt: 1,
      progress: { row: 1 },
      isHeir: true,
    });
  });

  it("that was frozen has its late result refused", async () => {
    const { worker, instance, letItEnd } = await atWork("frozen", { silenceMs: 2000 });
    worker.child.kill("SIGSTOP");
    let endHeir;
    const run = () => new Promise((resolve) => (endHeir = resolve));
    await withWorker({ activity: "frozen", run }, async () => {
      await eventually(() => endHeir);
      letItEnd();
      worker.child.kill("SIGCONT");
      await worker.prints(/the host refused/);
      endHeir("the heir's");
      assert.equal(await instance.output(), "the heir's");
    });
  });

  it("lets its calls end on SIGTERM", async () => {
    const { worker, instance, first, letItEnd } = await atWork("patient", { graceMs: 100_000 });
    const ended = worker.kill("SIGTERM");
    await worker.says("signalled");
    letItEnd();
    assert.deepEqual(await instance.output(), first);
    assert.equal(await ended, 0);
    assert.deepEqual([worker.said("ended").at(-1), worker.said("stopped")], [{ isAborted: false }, [{}]]);
  });

  it("gives back a call that outlasts the grace, with its last progress", async () => {
    const { worker, instance, first } = await atWork("hasty", { graceMs: 0 });
    assert.equal(await worker.kill("SIGINT"), 0);
    assert.deepEqual(await takeOver("hasty", instance), {
      key: first.key,
      attempt: 1,
      progress: { row: 2 },
      isHeir: true,
    });
  });

  it("reports between sync activities that arrived together", async () => {
    const instances = await Promise.all([1, 2, 3].map(() => client.start("busy")));
    await eventually(async () => (await all(client.list({ workflow: "busy", status: "waiting" }))).length === 3);
    let isSameTurn = false;
    const run = () => {
      const wasSameTurn = isSameTurn;
      isSameTurn = true;
      process.nextTick(() => (isSameTurn = false));
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
      return wasSameTurn;
    };
    const outputs = () => Promise.all(instances.map((instance) => instance.output()));
    assert.deepEqual(await withWorker({ activity: "busy", run }, outputs), [false, false, false]);
  });

  it("keeps its calls when its connection breaks", async () => {
    let connections = 0;
    const proxy = await proxyTo(url, ({ url }) => void (connections += url.endsWith("/reports") ? 0 : 1));
    let calls = 0;
    const run = async () => {
      calls += 1;
      proxy.breakConnections();
      await eventually(() => connections > 1);
      return calls;
    };
    assert.equal(await withWorker({ activity: "broken", run, at: proxy.url }, () => client.run("broken")), 1);
    proxy.close();
  });

  it("sends a report again, and fails only the call whose report a proxy refuses", async () => {
    const decisions = [];
    const unlucky = inTurn(decisions, ({ url }) => url.endsWith("/reports"));
    const proxy = await proxyTo(url, (request) => (request.headers["content-length"] > 5000 ? 413 : unlucky(request)));
    let calls = 0;
    const run = (length) => {
      if (calls++ === 0) decisions.push(421, 503, 429, 200, "lose");
      return "x".repeat(length);
    };
    await withWorker({ activity: "lossy", run, at: proxy.url }, async () => {
      const [first, large, last] = await Promise.allSettled([1, 9000, 2].map((length) => client.run("lossy", length)));
      assert.deepEqual([first.value, last.value, calls, decisions], ["x", "xx", 3, []]);
      assert.match(large.reason.message, /not accepted: the server answered 413/);
    });
    proxy.close();
  });

  it("fails over to the next host", async () => {
    const other = await serve(project());
    await new Client(other.url, TOKEN).start("moved", "there");
    let strandedSignal;
    const run = async (place, { signal }) => {
      if (place === "here") return place;
      strandedSignal = signal;
      await once(signal, "abort");
    };
    await withWorker({ activity: "moved", run, at: [other.url, url] }, async () => {
      await eventually(() => strandedSignal);
      await other.program.kill("SIGKILL");
      assert.equal(await client.run("moved", "here"), "here");
      await eventually(() => strandedSignal.aborted);
    });
  });

  it("works with a token of its role, and gives up when it is refused", async () => {
    const token = await tokenFor("limited");
    const run = () => "done";
    assert.equal(await withWorker({ activity: "limited", run, token }, () => client.run("limited")), "done");
    const never = () => new Promise(() => {});
    await assert.rejects(withWorker({ activity: "secure", run, token }, never), AccessError);
    await assert.rejects(withWorker({ activity: "limited", run, token: "wrong" }, never), AccessError);
    await assert.rejects(withWorker({ activity: "limited", run, capacity: 0 }, never), InvalidError);
  });

  it("speaks TLS, as the client does, and trusts no stranger", async () => {
    const cwd = project();
    const request = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test";
    const files = "-keyout key.pem -out cert.pem -addext subjectAltName=IP:127.0.0.1";
    execFileSync("openssl", `${request} ${files}`.split(" "), { cwd, stdio: "pipe" });
    const { url: at } = await serve(cwd, "--tls-cert", "cert.pem", "--tls-key", "key.pem");
    const tls = { ca: readFileSync(join(cwd, "cert.pem")) };

    const secure = new Client(at, TOKEN, { tls });
    assert.equal(await withWorker({ activity: "secure", run: () => 1, at, tls }, () => secure.run("secure")), 1);
    await (await secure.start("secure")).cancel();
    await assert.rejects(new Client(at, TOKEN, { retryForMs: 1e9 }).start("secure"), UnreachableError);
  });
});
