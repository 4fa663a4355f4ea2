// Tells jco's bundler how to make one script of a component.
import { SourceMap } from "node:module";
import { relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";

import { mendBindings } from "./bindings.mjs";
import { isOwn, rewriting } from "./rewrite.mjs";
import { exportsOf, startFromTopLevel } from "./top-level.mjs";

/** What the SDK imports. A component keeps all at hand, since source that is handed over may need any. */
const HOST_MODULES = [
  "windlass:activity/config@0.1.0",
  "windlass:activity/context@0.1.0",
  "windlass:activity/host@0.1.0",
  "windlass:activity/log@0.1.0",
  "windlass:activity/progress@0.1.0",
  "windlass:activity/sql@0.1.0",
  "windlass:activity/wants@0.1.0",
  "wasi:clocks/monotonic-clock@0.2.10",
  "wasi:http/outgoing-handler@0.2.10",
  "wasi:http/types@0.2.10",
  "wasi:io/poll@0.2.10",
  "wasi:io/streams@0.2.10",
];

/** The modules that replace globals, in the engine and in a native test. */
export const GLOBALS = ["timers", "streams", "fetch", "locales"];
const GLOBAL_PREFIX = "windlass-sdk-";

/** Runs these modules of the SDK before any library can take the engine's globals. */
export function globalsFirst(modules) {
  return {
    name: "globals-first",
    resolveId(id) {
      const module = modules.find((name) => id === GLOBAL_PREFIX + name);
      if (!module) return null;
      return { id: fileURLToPath(new URL(`${module}.ts`, import.meta.url)), moduleSideEffects: true };
    },
    transform(code, id) {
      const importOf = (name) => `import "${GLOBAL_PREFIX}${name}"; `;
      const after = (names) => ({ code: names.map(importOf).join("") + code, map: null });
      if (this.getModuleInfo(id)?.isEntry) return after(modules);
      // jco puts this module of its own before even those, and it keeps the timers that it finds.
      return id === "\0jco-node-builtin:timer-globals" ? after(["timers"]) : null;
    },
  };
}

/** jco's plugins change code, such as `/\p{L}/u`, and give no source map. The bundler would drop the file's lines. */
const keepingLines = {
  name: "keeping-lines",
  options: (options) => ({ ...options, plugins: options.plugins.flat(Infinity).map(withLinesKept) }),
};

function withLinesKept(plugin) {
  if (typeof plugin?.transform !== "function") return plugin;
  const lineCount = (text) => text.split("\n").length;
  return {
    ...plugin,
    transform(code, ...rest) {
      const result = plugin.transform.call(this, code, ...rest);
      const hasSameLines = typeof result === "string" && lineCount(result) === lineCount(code);
      return hasSameLines ? { code: result, map: null } : result;
    },
  };
}

/** A module that starts from a snapshot of the top-level code. */
const asComponent = {
  frame: String.raw`@\S*\.js:(\d+):\d+$`,
  wrap(load, imported) {
    const names = [...new Set([...HOST_MODULES, ...imported])].map((name) => JSON.stringify(name));
    return `const windlass$load = ${load};
${names.map((name, index) => `import * as windlass$${index} from ${name};`).join("\n")}
const windlass$bound = { ${names.map((name, index) => `${name}: windlass$${index}`).join(", ")} };
const windlass$Function = windlass$bound["wasi:io/poll@0.2.10"].poll.constructor;
const windlass$modules = windlass$Function(${JSON.stringify(`return ${mendBindings}`)})()(windlass$bound);
const windlass$built = await (${startFromTopLevel})(() => windlass$load(windlass$modules));
const windlass$exports = (${exportsOf})(windlass$built, windlass$load, windlass$modules);
export const activity = windlass$exports.activity;
export const workflow = windlass$exports.workflow;`;
  },
};

/** A script whose value is the top-level code, for a component that was built before. */
export const asSource = {
  frame: String.raw`@.* > eval:(\d+):\d+$`,
  wrap: (load) => `"use strict"; ${load}`,
};

/** Makes a function of the top-level code, which takes the host's modules and can run again. No line moves. */
function repeatableTopLevel(form) {
  let folder;
  return {
    name: "repeatable-top-level",
    buildStart({ cwd }) {
      folder = cwd;
    },
    generateBundle({ dir = "dist" }, bundle) {
      const chunk = Object.values(bundle).find(({ isEntry }) => isEntry);
      const statements = this.parse(chunk.code).body;
      const exported = statements
        .flatMap((statement) => (isExport(statement) ? (statement.specifiers ?? []) : []))
        .filter(({ exported }) => ["activity", "workflow"].includes(exported.name))
        .map(({ exported, local }) => `${exported.name}: ${local.name}`);
      if (exported.length === 0) {
        this.error("app.ts must have `export const activity = activities({ … })`, or `workflow = workflows({ … })`");
      }

      const imports = statements.filter(isImport);
      const dropped = statements.filter((statement) => isImport(statement) || isExport(statement));
      const lines = { frame: form.frame, places: placesOf(chunk, folder, dir) };
      const head = `const windlass$lines = ${JSON.stringify(lines)}; ${imports.map(asLookup).join(" ")}`;
      const load = `async (windlass$modules) => { ${head} ${without(chunk.code, dropped)}\nreturn { ${exported} };\n}`;
      chunk.code = form.wrap(load, chunk.imports);
      delete bundle[`${chunk.fileName}.map`];
    },
  };
}

const isImport = (statement) => statement.type === "ImportDeclaration";
const isExport = (statement) => statement.type.startsWith("Export");

function asLookup({ source, specifiers }) {
  const module = `windlass$modules[${JSON.stringify(source.value)}]`;
  const refusal = JSON.stringify(`the component does not import ${source.value}`);
  const check = `if (!${module}) throw new globalThis.Error(${refusal});`;
  const bindings = specifiers.map(({ type, imported, local }) => {
    const member = type === "ImportNamespaceSpecifier" ? "" : `.${imported?.name ?? "default"}`;
    return ` const ${local.name} = ${module}${member};`;
  });
  return check + bindings.join("");
}

function without(code, statements) {
  const blank = ({ start, end }) => code.slice(start, end).replace(/.+/g, "");
  return statements.reduceRight((rest, each) => rest.slice(0, each.start) + blank(each) + rest.slice(each.end), code);
}

/** For each line of the bundle, where it is in the project's own files, for tracebacks. */
function placesOf(chunk, folder, outputFolder) {
  const map = new SourceMap(JSON.parse(chunk.map.toString()));
  const places = chunk.code.split("\n").map((text, line) => {
    const { generatedLine, originalSource, originalLine } = map.findEntry(line, text.search(/\S|$/));
    const file = generatedLine === line && originalSource && resolve(folder, outputFolder, originalSource);
    return file && isOwn(file) ? `${relative(folder, file)}:${originalLine + 1}` : "";
  });
  return places.join("\n").trimEnd();
}

/** Lowers newer syntax, such as `await using`. */
export const transform = { target: "es2024" };

export function configFor(form) {
  return {
    // The host provides these modules.
    external: [/^windlass:/],
    plugins: [keepingLines, rewriting(), globalsFirst([...GLOBALS, "console"]), repeatableTopLevel(form)],
    transform,
    output: { sourcemap: "hidden", sourcemapExcludeSources: true },
  };
}

export default configFor(asComponent);
