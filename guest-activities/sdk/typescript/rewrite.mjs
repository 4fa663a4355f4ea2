// In a component with workflows, adds calls of workflow/rewritten.ts to the project's own files. No line moves.
import { extname } from "node:path";
import { fileURLToPath } from "node:url";

const SDK = fileURLToPath(new URL(".", import.meta.url));
const HELPERS = JSON.stringify(`${SDK}workflow/rewritten.ts`);
const LANGUAGES = { ".ts": "ts", ".mts": "ts", ".js": "js", ".mjs": "js" };

/** Whether a module is neither the SDK's, a package's nor the bundler's. */
export const isOwn = (id) => !id.startsWith(SDK) && !/^\0|[\\/]node_modules[\\/]/.test(id) && extname(id) in LANGUAGES;

/** With `always`, it does not ask whether the entry exports workflows. */
export function rewriting({ always = false } = {}) {
  let hasWorkflows = always;
  return {
    name: "rewrite-for-workflows",
    transform(code, id) {
      const isEntry = this.getModuleInfo(id)?.isEntry;
      if (!isOwn(id) || !(hasWorkflows || isEntry)) return null;
      const program = this.parse(code, { lang: LANGUAGES[extname(id)], preserveParens: true });
      if (isEntry) hasWorkflows ||= program.body.some(mayExportWorkflows);
      // An import would make an ES module of a CommonJS one.
      const isModule = program.body.some((statement) => /^(Import|Export)/.test(statement.type));
      return hasWorkflows && isModule ? { code: rewritten(code, program), map: null } : null;
    },
  };
}

function mayExportWorkflows({ type, declaration, specifiers = [] }) {
  if (type === "ExportAllDeclaration") return true;
  if (type !== "ExportNamedDeclaration") return false;
  const declared = (declaration?.declarations ?? []).map(({ id }) => id);
  const listed = specifiers.map(({ exported }) => exported);
  return [...declared, ...listed].some(({ name }) => name === "workflow");
}

function rewritten(code, program) {
  const insertions = [];
  const lone = new Set();
  const visit = (node) => {
    if (isRace(node)) stepsWrittenIn(node.arguments[0]).forEach((step) => lone.add(step));
    const wrap = lone.has(node) ? around(node, "windlass$.alone(", ")") : wrapOf(node);
    if (wrap) insertions.push({ at: wrap.start, text: wrap.before });
    const children = Object.values(node).flat();
    children.filter((child) => typeof child?.type === "string").forEach(visit);
    if (wrap) insertions.push({ at: wrap.end, text: wrap.after });
  };
  visit(program);

  // The sort is stable, so what is inserted at one place stays nested.
  insertions.sort((one, other) => one.at - other.at);
  const pieces = insertions.map(({ at, text }, index) => code.slice(insertions[index - 1]?.at ?? 0, at) + text);
  return `${pieces.join("")}${code.slice(insertions.at(-1)?.at ?? 0)}\nimport * as windlass$ from ${HELPERS};`;
}

const around = ({ start, end }, before, after) => ({ start, end, before, after });

function wrapOf(node) {
  if (node.type === "AwaitExpression") return around(node.argument, " windlass$.awaited(", ")");
  if (node.type === "ExpressionStatement") return wrapOfDropped(node.expression);
  if (isCallOf(node, ["forEach"])) return wrapOfCallback(node);
  if (node.type === "CatchClause") {
    return around(node, "catch (windlass$e) { windlass$.passUnwinding(windlass$e); try { throw windlass$e; } ", " }");
  }
  if (node.async && !node.generator && node.body) {
    const after = ")(); } catch (windlass$e) { throw windlass$.escaped(windlass$e); } }";
    return around(node.body, "{ try { return await (async () => ", after);
  }
  return undefined;
}

/** The value of a statement goes nowhere. */
function wrapOfDropped(expression) {
  const call = expression.type === "ChainExpression" ? expression.expression : expression;
  if (isCallOf(call, ["map"])) return wrapOfCallback(call);
  return isCallOf(call) && call.callee.type !== "Super" ? around(expression, "windlass$.dropped(", ")") : undefined;
}

function wrapOfCallback({ arguments: [callback] }) {
  return callback && callback.type !== "SpreadElement" ? around(callback, "windlass$.forEach(", ")") : undefined;
}

function isCallOf(node, methods) {
  return node?.type === "CallExpression" && (!methods || methods.includes(node.callee.property?.name));
}

function isRace(node) {
  return isCallOf(node, ["race", "any"]) && node.callee.object.name === "Promise";
}

/** The calls of `flow` whose promises go into this list, and so nowhere else. */
function stepsWrittenIn(list) {
  if (list?.type === "ArrayExpression") {
    const stepsOf = (item) => (item?.type === "SpreadElement" ? stepsWrittenIn(item.argument) : stepIn(item));
    return list.elements.flatMap(stepsOf);
  }
  return isCallOf(list, ["map"]) && list.arguments[0]?.expression === true ? stepIn(list.arguments[0].body) : [];
}

function stepIn(node) {
  if (isCallOf(node, ["then", "catch"])) return stepIn(node.callee.object);
  return isCallOf(node) && node.callee.object?.name === "flow" ? [node] : [];
}
