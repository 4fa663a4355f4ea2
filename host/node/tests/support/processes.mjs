// Real processes, which end with the test file at the latest.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

import { eventually } from "./scratch.mjs";

export const TOKEN = "the-operators-token-for-tests";

const running = new Set();

export class Program {
  /** Of both its outputs. */
  lines = [];

  constructor(command, args, { cwd, env } = {}) {
    this.child = spawn(command, args, { cwd, env: { ...process.env, ...env } });
    this.ended = once(this.child, "close").then(([status, signal]) => {
      running.delete(this);
      return signal ?? status;
    });
    for (const input of [this.child.stdout, this.child.stderr]) {
      createInterface({ input }).on("line", (line) => this.lines.push(line));
    }
    running.add(this);
  }

  /** One of `programs`, which takes its settings as JSON. */
  static script(name, settings, options) {
    const file = fileURLToPath(new URL(`../programs/${name}`, import.meta.url));
    return new Program(process.execPath, [file, JSON.stringify(settings)], options);
  }

  /** What it has said with `say(event, facts)`. */
  said(event) {
    const prefix = `${event} `;
    return this.lines
      .filter((line) => line.startsWith(`${prefix}{`))
      .map((line) => JSON.parse(line.slice(prefix.length)));
  }

  says(event, count = 1) {
    return this.#shows(() => this.said(event)[count - 1]);
  }

  prints(pattern) {
    return this.#shows(() => pattern.exec(this.lines.join("\n")));
  }

  kill(signal) {
    this.child.kill(signal);
    return this.ended;
  }

  #shows(look) {
    return eventually(() => {
      const found = look();
      if (!found && !running.has(this)) throw new Error(`it has ended, after:\n${this.lines.join("\n")}`);
      return found;
    });
  }
}

export function killPrograms() {
  return Promise.all(Array.from(running, (program) => program.kill("SIGKILL")));
}
process.on("exit", killPrograms);

export async function serve(cwd, ...args) {
  const env = { WINDLASS_TOKEN: TOKEN };
  const program = new Program(process.env.WINDLASS_BIN, ["serve", "--listen", "127.0.0.1:0", ...args], { cwd, env });
  const [url] = await program.prints(/https?:\/\/127\.0\.0\.1:\d+/);
  return { program, url };
}

/** An orphan that nobody has reaped is gone too. */
export function isGone(pid) {
  const state = spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).stdout.trim();
  return state === "" || state.startsWith("Z");
}
