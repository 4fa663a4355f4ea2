/** One run of `windlass host`. */

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";

import { HostError } from "../errors.js";
import { splitLines } from "../http/lines.js";
import type { Level, Logger } from "../logger.js";
import type { Diagnostic } from "../views.js";

/** The time and level that begin a line of the host's log. */
const LOG_PREFIX = /^\d{4}-\S+\s+(TRACE|DEBUG|INFO|WARN|ERROR) /;
const LEVELS: Record<string, Level> = { TRACE: "debug", DEBUG: "debug", INFO: "info", WARN: "warn", ERROR: "error" };

/** What every run of one embedded host is given. */
export interface Launch {
  binary: string;
  cwd: string;
  /** The line of JSON that `docs/worker-protocol.md` describes. */
  settings: string;
  logger: Logger;
}

export class Child {
  /** The socket's path. Rejects with a `HostError` if there will be none. */
  readonly socket: Promise<string>;
  /** Tells how it ended. */
  readonly ended: Promise<string>;
  readonly #process: ChildProcessWithoutNullStreams;
  readonly #logger: Logger;
  #isReady = false;
  /** What it writes besides its log while it starts. That may repeat a refusal, which the application gets as an error. */
  readonly #remarks: string[] = [];

  constructor({ binary, cwd, settings, logger }: Launch) {
    // In a process group of its own, a terminal's Ctrl-C does not stop it before the application's calls have ended.
    const child = spawn(binary, ["host"], { cwd, detached: true, env: { ...process.env, NO_COLOR: "1" } });
    this.#process = child;
    this.#logger = logger;
    this.ended = new Promise((resolve) => {
      child.on("close", (status, signal) =>
        resolve(signal ? `was ended by ${signal}` : `exited with status ${status}`),
      );
    });
    this.socket = new Promise((resolve, reject) => {
      child.on("error", (cause) => {
        const help = "check WINDLASS_BIN if it is set, or install the package again";
        reject(HostError.because(`cannot run \`${binary}\` in \`${cwd}\`: ${cause.message}`, help, { cause }));
      });
      child.stdout.setEncoding("utf8").on(
        "data",
        splitLines((line) => this.#hear(line, resolve, reject)),
      );
      void this.ended.then((how) => {
        const cause = [`\`${binary} host\` ${how} before it was ready`, ...this.#remarks];
        reject(HostError.because(cause.join("\n"), null));
      });
    });
    child.stderr.setEncoding("utf8").on(
      "data",
      splitLines((line) => this.#log(line)),
    );

    // A child that has gone is reported above.
    child.stdin.on("error", () => {});
    // The pipe stays open: its end tells the child that the application has gone, however that happened.
    child.stdin.write(`${settings}\n`);
  }

  get pid(): number | undefined {
    return this.#process.pid;
  }

  /** The host bounds this itself, by its `shutdown-grace`. */
  async stop(): Promise<void> {
    if (this.#isReady) this.#process.kill("SIGTERM");
    else this.#process.stdin.end();
    await this.ended;
  }

  #hear(line: string, resolve: (socket: string) => void, reject: (error: HostError) => void): void {
    const { socket, errors } = announcementIn(line);
    if (typeof socket === "string") {
      this.#isReady = true;
      for (const remark of this.#remarks.splice(0)) this.#logger.info(remark);
      resolve(socket);
    } else if (!Array.isArray(errors)) {
      this.#log(line);
    } else if (this.#isReady) {
      this.#logger.error(new HostError(errors).message);
    } else {
      reject(new HostError(errors));
    }
  }

  #log(line: string): void {
    if (!line.trim()) return;
    const [prefix = "", level = "INFO"] = LOG_PREFIX.exec(line) ?? [];
    if (prefix || this.#isReady) this.#logger[LEVELS[level] ?? "info"](line.slice(prefix.length));
    else this.#remarks.push(line);
  }
}

function announcementIn(line: string): { socket?: string; errors?: Diagnostic[] } {
  try {
    return { ...(JSON.parse(line) as object) };
  } catch {
    return {};
  }
}
