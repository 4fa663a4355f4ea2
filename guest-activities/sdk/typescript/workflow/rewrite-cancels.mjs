// The rules that take a cancel through the project's own code, by way of `rewritten-cancels.ts`.
import {
  argumentOf,
  around,
  canWrapReceiver,
  isCallOf,
  isFunction,
  nodesIn,
  through,
  throughCallback,
} from "./syntax.mjs";

export function wrapsForCancels(node) {
  if (node.type === "AwaitExpression") return [wrapOfAwait(node)];
  if (node.type === "ForOfStatement" && node.await) return wrapsOfForAwait(node);
  if (node.type === "CatchClause") return [wrapOfCatch(node)];
  if (hasFinalizer(node)) return wrapsOfFinalizer(node);
  if (isUsing(node)) return [wrapOfUsing(node)];
  return isCallOf(node, ["then", "catch", "finally"]) ? wrapsOfChain(node) : [];
}

export const hasCleanup = (body) => nodesIn(body).some((node) => hasFinalizer(node) || isUsing(node));

const hasFinalizer = (node) => node.type === "TryStatement" && Boolean(node.finalizer);
const isUsing = (node) => node.kind?.endsWith("using") && node.parent.type === "BlockStatement";
const nameOf = (node) => `windlass$at${node.start}`;

/** The variable that tells when the nearest cleanup around a node, in its function, was set up. */
function guardOf(node) {
  const { parent } = node;
  if (!parent || isFunction(parent)) return undefined;
  if (hasFinalizer(parent) && node !== parent.finalizer) return nameOf(parent);
  const isEarlierUsing = (statement) => statement.end <= node.start && isUsing(statement);
  const using = parent.type === "BlockStatement" && parent.body.findLast(isEarlierUsing);
  return using ? `${nameOf(using)}.entered` : guardOf(parent);
}

function wrapOfAwait(node) {
  const guard = guardOf(node);
  return guard ? through(node.argument, "guarded", guard) : through(node.argument, "awaited");
}

function wrapsOfForAwait(node) {
  const guard = guardOf(node);
  return guard ? [through(node.right, "guardedItems", guard)] : [];
}

function wrapOfCatch(node) {
  return around(node, "catch (windlass$e) { windlass$.passUnwinding(windlass$e); try { throw windlass$e; } ", " }");
}

function wrapsOfFinalizer(node) {
  const begin = "{ const windlass$c = windlass$.beginCleanup(); try ";
  return [
    around(node, `{ const ${nameOf(node)} = windlass$.guard(); `, " }"),
    around(node.finalizer, begin, " finally { windlass$.endCleanup(windlass$c); } }"),
  ];
}

function wrapOfUsing(node) {
  const name = nameOf(node);
  const before = `const ${name} = windlass$.disposal(); using ${name}before = ${name}.before; `;
  return around(node, before, `; using ${name}after = ${name}.after;`);
}

function wrapsOfChain(call) {
  const { object, property } = call.callee;
  const isFinally = property.name === "finally";
  const wraps = [];
  if (canWrapReceiver(call)) {
    wraps.push(isFinally ? through(object, "guardedChain", "windlass$.guard()") : through(object, "chained"));
  }
  const callback = argumentOf(call, property.name === "then" ? 1 : 0);
  if (callback) wraps.push(...throughCallback(call, callback, isFinally ? "cleaning" : "fallback"));
  return wraps;
}
