/** Where the `windlass` binary is. */

import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

import { HostError } from "../errors.js";

const PLATFORM = `${process.platform}-${process.arch}`;

export function findBinary(): string {
  const named = process.env.WINDLASS_BIN;
  if (named) return resolve(named);

  // Installing from git makes the second.
  const binary = join(platformPackage() ?? join(__dirname, "../../native"), "bin/windlass");
  if (existsSync(binary)) return binary;
  throw HostError.because(
    `the windlass binary for ${PLATFORM} is not installed`,
    "install windlass-workflows with its optional dependencies, on Linux or macOS, or name a binary in WINDLASS_BIN",
  );
}

function platformPackage(): string | undefined {
  try {
    return dirname(require.resolve(`windlass-workflows-${PLATFORM}/package.json`));
  } catch {
    return undefined;
  }
}
