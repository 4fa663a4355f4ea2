#!/usr/bin/env node
/** The package's `windlass` command, which runs the binary. */

import { spawn } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { isatty } from "node:tty";

import { findBinary } from "./embedded/binary.js";
import { messageOf } from "./errors.js";

/** Node has this from 22.15 on. */
const { execve } = process as { execve?: (file: string, args: string[], env: NodeJS.ProcessEnv) => never };

function fail(cause: unknown): void {
  console.error(`error: ${messageOf(cause)}`);
  process.exitCode = 2;
}

function runAsChild(binary: string, args: string[]): void {
  const child = spawn(binary, args, { stdio: "inherit" });
  const forward = (signal: NodeJS.Signals) => child.kill(signal);
  process.on("SIGTERM", forward);
  process.on("SIGHUP", forward);
  // A terminal sends Ctrl-C to the child too, and a second signal would cut its shutdown short.
  process.on("SIGINT", [0, 1, 2].some(isatty) ? () => {} : forward);
  child.on("error", fail);
  child.on("exit", (status, signal) => {
    process.exitCode = status ?? 1;
    if (!signal) return;
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  });
}

try {
  const binary = findBinary();
  const args = process.argv.slice(2);
  // A failed `execve` aborts the process with no useful word.
  accessSync(binary, constants.X_OK);
  if (execve) execve(binary, [binary, ...args], process.env);
  else runAsChild(binary, args);
} catch (cause) {
  fail(cause);
}
