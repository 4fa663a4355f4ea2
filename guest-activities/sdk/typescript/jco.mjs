// Finds the bundler that came with jco, so that a project needs no packages of its own.
import { existsSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";

/** Imports a package, or a file beside jco's command, as jco would. */
export function importFromJco(specifier) {
  const command = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "jco")).find(existsSync);
  if (!command) throw new Error("`jco` is not on the PATH; run `npm install --global @bytecodealliance/jco`");
  return import(pathToFileURL(createRequire(realpathSync(command)).resolve(specifier)));
}
