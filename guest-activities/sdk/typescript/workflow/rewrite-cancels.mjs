// The rules that take a cancel through the project's own code, by way of `rewritten-cancels.ts`.
import {
  argumentOf,
  around,
  canWrapReceiver,
  instead,
  isCallOf,
  isFunction,
  nodesIn,
  through,
  throughCallback,
} from "./syntax.mjs";

export function wrapsForCancels(node) {
  if (node.type === "AwaitExpression") return [wrapOfAwait(node)];
  if (node.type === "ForOfStatement") return [...wrapsOfForAwait(node), ...wrapsOfUsingEach(node)];
  if (isUsing(loopOf(node).init)) return wrapsOfUsingLoop(node);
  if (node.type === "CatchClause") return [wrapOfCatch(node)];
  if (hasFinalizer(node)) return wrapsOfFinalizer(node);
  if (isUsing(node) && node.parent.type === "BlockStatement") return [around(node, ...textsOfUsing(node))];
  return isCallOf(node, ["then", "catch", "finally"]) ? wrapsOfChain(node) : [];
}

export const hasCleanup = (body) => nodesIn(body).some((node) => hasFinalizer(node) || isUsing(node));

const hasFinalizer = (node) => node.type === "TryStatement" && Boolean(node.finalizer);
const isUsing = (node) => node?.kind?.endsWith("using");
const loopOf = (node) => (node.type === "LabeledStatement" ? loopOf(node.body) : node);
const nameOf = (node) => `windlass$at${node.start}`;

/** The variable that tells when the nearest cleanup around a node, in its function, was set up. */
function guardOf(node) {
  const { parent } = node;
  if (!parent || isFunction(parent)) return undefined;
  if (hasFinalizer(parent) && node !== parent.finalizer) return nameOf(parent);
  const using = statementsBefore(node).findLast(isUsing);
  return using ? `${nameOf(using)}.entered` : guardOf(parent);
}

/** Those of its parent, whose declarations are in force in it. */
function statementsBefore(node) {
  const { parent } = node;
  if (parent.type === "BlockStatement") return parent.body.filter(({ end }) => end <= node.start);
  if (parent.type === "ForStatement" && node !== parent.init) return [parent.init];
  return parent.type === "ForOfStatement" && node === parent.body ? [parent.left] : [];
}

function wrapOfAwait(node) {
  const guard = guardOf(node);
  return guard ? through(node.argument, "guarded", guard) : through(node.argument, "awaited");
}

function wrapsOfForAwait(node) {
  const guard = node.await && guardOf(node);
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

/** What goes before and after a `using`. */
function textsOfUsing(node) {
  const name = nameOf(node);
  const before = `const ${name} = windlass$.disposal(); using ${name}before = ${name}.before; `;
  return [before, `; using ${name}after = ${name}.after;`];
}

/** The `using` of `for (using item of items)` moves into the body, where it is like any other. */
function wrapsOfUsingEach({ left, body }) {
  if (!isUsing(left)) return [];
  const { id } = left.declarations[0];
  const [before, after] = textsOfUsing(left);
  return [
    instead({ start: left.start, end: id.start }, "const "),
    around(body, `{ ${before}${left.kind} ${nameOf(left)}item = ${id.name}${after} `, " }"),
  ];
}

/** For `for (using one = …; …; …)`. The block goes around any labels, which `continue` needs on the loop. */
function wrapsOfUsingLoop(node) {
  if (node.parent.type === "LabeledStatement") return [];
  const { init } = loopOf(node);
  const [before] = textsOfUsing(init);
  return [around(node, `{ ${before}`, " }"), around(init, "", `, ${nameOf(init)}after = ${nameOf(init)}.after`)];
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
