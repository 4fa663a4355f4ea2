// Questions about a syntax tree, for the rules of `rewrite.mjs`. Each node has its `parent`.

/** A rule returns these: text to insert on both sides of a node. */
export const around = ({ start, end }, before, after) => ({ start, end, before, after });

/** Passes a node's value through a function of `rewritten.ts`, after any other arguments. */
export const through = (node, helper, ...others) =>
  around(node, ` windlass$.${helper}(${[...others, ""].join(", ")}`, ")");

/** Passes a method's callback through such a function, if `rewritten-callbacks.ts` finds that it does no harm. */
export function throughCallback(call, callback, helper) {
  if (!canWrapReceiver(call)) return [through(callback, helper)];
  const kind = isFunction(callback) && !callback.id ? "anonymous" : "named";
  return [through(call.callee.object, "receiver"), through(callback, `${kind}(windlass$.${helper})`)];
}

export function canWrapReceiver({ callee: { object }, parent }) {
  return object.type !== "Super" && !mayShortCircuit(object) && parent.type !== "Decorator";
}

export function childrenOf(node) {
  const members = Object.entries(node).flatMap(([name, member]) => (name === "parent" ? [] : member));
  return members.filter((member) => typeof member?.type === "string");
}

export const isFunction = (node) => /^(Arrow)?Function(Declaration|Expression)$/.test(node.type);

/** The nodes within one, but for those of other functions. */
export function nodesIn(node) {
  return [node, ...childrenOf(node).flatMap((child) => (isFunction(child) ? [] : nodesIn(child)))];
}

export function isCallOf(node, methods) {
  if (node?.type !== "CallExpression") return false;
  return !methods || (!node.callee.computed && methods.includes(node.callee.property?.name));
}

export const isCallOn = (node, object, methods) => isCallOf(node, methods) && node.callee.object?.name === object;

/** An argument of a call, unless a spread hides which it is. */
export function argumentOf(call, index) {
  const isSpread = call.arguments.slice(0, index + 1).some(({ type }) => type === "SpreadElement");
  return isSpread ? undefined : call.arguments[index];
}

/** Whether a `?.` in it can skip the rest of its chain, which it no longer would from within a call. */
export function mayShortCircuit(node) {
  if (node.type === "TSNonNullExpression") return mayShortCircuit(node.expression);
  if (node.type === "MemberExpression") return node.optional || mayShortCircuit(node.object);
  return node.type === "CallExpression" && (node.optional || mayShortCircuit(node.callee));
}

/** The names that a parameter or a declaration binds. */
export function namesIn(pattern) {
  if (!pattern) return [];
  if (pattern.type === "Identifier") return [pattern.name];
  const parts = pattern.elements ?? pattern.properties ?? [pattern.left ?? pattern.argument ?? pattern.value];
  return parts.flatMap(namesIn);
}
