// In a component with workflows, adds calls of workflow/rewritten.ts to the project's own files. No line moves.
import { extname } from "node:path";
import { fileURLToPath } from "node:url";

import { wrapsForCalls } from "./workflow/rewrite-calls.mjs";
import { hasCleanup, wrapsForCancels } from "./workflow/rewrite-cancels.mjs";
import { around, childrenOf, namesIn, nodesIn, through, wrapsOfLink } from "./workflow/syntax.mjs";

const SDK = fileURLToPath(new URL(".", import.meta.url));
const HELPERS = JSON.stringify(`${SDK}workflow/rewritten.ts`);
const LANGUAGES = { ".ts": "ts", ".mts": "ts", ".js": "js", ".mjs": "js" };
const ENDS_IN_EXPRESSION = /^(Expression|Return|Throw)Statement$|^(Variable|ExportDefault)Declaration$|^PropertyDef/;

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
  const visit = (node) => {
    const wraps = [...wrapsForCalls(node), ...wrapsForCancels(node), ...wrapsOfAsync(node), ...wrapsOfLink(node)];
    if (lacksSemicolon(node, code)) wraps.push(around(node, "", ";"));
    for (const { start, before, resumeAt } of wraps) insertions.push({ at: start, text: before, resumeAt });
    childrenOf(node).forEach(visit);
    for (const { end, after } of wraps.reverse()) insertions.push({ at: end, text: after });
  };
  linkToParents(program);
  visit(program);

  // The sort is stable, so what is inserted at one place stays nested.
  insertions.sort((one, other) => one.at - other.at);
  let result = "";
  let copied = 0;
  for (const { at, text, resumeAt } of insertions) {
    result += code.slice(copied, at) + text;
    copied = Math.max(copied, resumeAt ?? at);
  }
  return `${result}${code.slice(copied)}\nimport * as windlass$ from ${HELPERS};`;
}

/** A line break ends `await a++`. After an added `)`, a `(` or `[` on the next line would continue it. */
function lacksSemicolon({ type, parent, end }, code) {
  const isHeadOfLoop = parent?.type === "ForStatement" && parent.init?.end === end;
  return ENDS_IN_EXPRESSION.test(type) && !isHeadOfLoop && /\+\+|--/.test(code.slice(end - 2, end));
}

function linkToParents(node) {
  for (const child of childrenOf(node)) {
    child.parent = node;
    linkToParents(child);
  }
}

/** The body becomes a function of its own, so that an error is noticed also when it comes from a returned promise. */
function wrapsOfAsync(node) {
  if (!node.async || node.generator || !node.body) return [];
  const names = redeclaredParameters(node).join(", ");
  const after = "; } catch (windlass$e) { throw windlass$.escaped(windlass$e); } }";
  return [
    around(node.body, "{ try { return await ", after),
    ...(hasCleanup(node.body) ? [through(node.body, "backIn", "windlass$.currentCleanup()")] : []),
    around(node.body, `(async (${names}) => `, `)(${names})`),
  ];
}

/** A `var` with the name of a parameter begins with its value. */
function redeclaredParameters({ params, body }) {
  const declarators = nodesIn(body).flatMap((node) => (node.kind === "var" ? node.declarations : []));
  const declared = declarators.flatMap(({ id }) => namesIn(id));
  return params.flatMap(namesIn).filter((name) => declared.includes(name));
}
