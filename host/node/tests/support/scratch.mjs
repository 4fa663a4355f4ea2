// Folders, workflows and waiting.

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../../../../", import.meta.url));
/** Cases run side by side. The timeout only ends one that hangs. */
export const TOGETHER = { concurrency: true, timeout: 120_000 };

const folders = [];
process.on("exit", () => folders.forEach((folder) => rmSync(folder, { recursive: true, force: true, maxRetries: 3 })));

export function workflow(name, tasks, metadata = "{}") {
  return `document: {dsl: '1.0.3', namespace: test, name: ${name}, version: '1.0.0', metadata: ${metadata}}\ndo: ${tasks}\n`;
}

/** Workflows that each make one call of the activity of their name. */
export function callers(...names) {
  return Object.fromEntries(names.map((name) => [`${name}.yaml`, workflow(name, `[step: {call: ${name}}]`)]));
}

export function folderWith(files) {
  const folder = mkdtempSync(join(tmpdir(), "windlass-node-"));
  folders.push(folder);
  for (const [name, text] of Object.entries({ "windlass.toml": "", ...files })) writeFileSync(join(folder, name), text);
  return folder;
}

/** The first result that is truthy. */
export async function eventually(look) {
  const deadline = Date.now() + TOGETHER.timeout;
  while (Date.now() < deadline) {
    const found = await look();
    if (found) return found;
    await sleep(100);
  }
  throw new Error(`this never held: ${look}`);
}

export async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

export async function rejection(promise) {
  let value;
  try {
    value = await promise;
  } catch (error) {
    return error;
  }
  throw new Error(`it did not reject, but gave ${String(value)}`);
}

export async function hasLogged(instance, text) {
  const entries = await all(instance.history());
  return entries.some(({ event, data }) => event === "logged" && JSON.stringify(data).includes(text));
}

export function recordingLogger() {
  const lines = [];
  const at = (level) => (message) => lines.push({ level, message });
  return { lines, debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}
