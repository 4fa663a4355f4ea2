import assert from "node:assert/strict";
import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { after, test } from "node:test";

import { killPrograms, Program } from "./support/processes.mjs";
import { eventually, folderWith, ROOT, TOGETHER } from "./support/scratch.mjs";

after(killPrograms);

function installedExample() {
  const folder = folderWith({});
  const filter = (path) => !["node_modules", ".windlass", "published"].includes(basename(path));
  cpSync(join(ROOT, "examples/node"), folder, { recursive: true, filter });
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(join(ROOT, "host/node"), join(folder, "node_modules/windlass-workflows"));
  symlinkSync(join(ROOT, "host/node/node_modules/zod"), join(folder, "node_modules/zod"));
  return folder;
}

test("the example publishes an article once it is approved", TOGETHER, async () => {
  const cwd = installedExample();
  const server = new Program(process.execPath, ["server.mjs"], { cwd, env: { PORT: "0" } });
  const [url] = await server.prints(/http:\S+/);
  const request = (method, path, body) => fetch(`${url}/articles/${path}`, { method, body: JSON.stringify(body) });
  const once = (id, status) =>
    eventually(async () => {
      const article = await (await request("GET", id)).json();
      return article.status === status && article;
    });

  const text = "The tide comes in twice a day.";
  assert.equal((await request("PUT", "tides", { text })).status, 202);
  assert.equal((await request("POST", "tides/approval")).status, 202);
  const { length, output } = await once("tides", "completed");
  assert.deepEqual(length, { words: 7, minutes: 1 });
  assert.equal(readFileSync(join(cwd, output.file), "utf8"), text);

  await request("PUT", "empty", { text: "…" });
  assert.equal((await once("empty", "faulted")).error, "the article has no words");
  assert.equal((await request("PUT", "wrong", { text: 1 })).status, 400);
  assert.equal((await request("GET", "unknown")).status, 404);
  assert.equal(await server.kill("SIGTERM"), 0);
});
