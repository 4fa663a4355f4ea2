// Tells jco's bundler how to make one script of an activity.
import { fileURLToPath } from "node:url";

import { startFromTopLevel } from "./top-level.mjs";

const FETCH = "windlass-sdk-fetch";

/** Installs the SDK's `fetch` before any library can take the engine's. */
const fetchFirst = {
  name: "fetch-first",
  resolveId(id) {
    return id === FETCH ? { id: fileURLToPath(new URL("fetch.ts", import.meta.url)), moduleSideEffects: true } : null;
  },
  transform(code, id) {
    return this.getModuleInfo(id)?.isEntry ? `import "${FETCH}"; ${code}` : null;
  },
};

/** Makes a function of the top-level code, so that it can run again. */
const repeatableTopLevel = {
  name: "repeatable-top-level",
  renderChunk(code) {
    const statements = this.parse(code).body;
    const exported = statements.flatMap((statement) => (isExport(statement) ? (statement.specifiers ?? []) : []));
    const activity = exported.find((specifier) => specifier.exported.name === "activity");
    if (!activity) this.error("app.ts must have `export const activity = activities({ … })`");

    const text = (some) => some.map(({ start, end }) => code.slice(start, end)).join("\n");
    const imports = text(statements.filter(isImport));
    const topLevel = text(statements.filter((statement) => !isImport(statement) && !isExport(statement)));
    return `${imports}
const windlass$activity = await (${startFromTopLevel})(async () => {
${topLevel}
return ${activity.local.name};
});
export { windlass$activity as activity };`;
  },
};

const isImport = (statement) => statement.type === "ImportDeclaration";
const isExport = (statement) => statement.type.startsWith("Export");

export default {
  // The host provides these modules.
  external: [/^windlass:/],
  plugins: [fetchFirst, repeatableTopLevel],
  transform: { target: "es2024" },
};
