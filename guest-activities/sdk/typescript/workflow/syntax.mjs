// Questions about a syntax tree, for the rules of `rewrite.mjs`. Each node has its `parent`.

/** A rule returns these: text to insert on both sides of a node. */
export const around = ({ start, end }, before, after) => ({ start, end, before, after });

/** Puts other text in place of a stretch of one line. */
export const instead = ({ start, end }, text) => ({ start, end, before: text, after: "", resumeAt: end });

/** Passes a node's value through a function of `rewritten.ts`, after any other arguments. */
export const through = (node, helper, ...others) =>
  around(node, ` windlass$.${helper}(${[...others, ""].join(", ")}`, ")");

/** Passes a method's callback through such a function, if `rewritten-callbacks.ts` finds that it does no harm. */
export function throughCallback(call, callback, helper) {
  const { object } = call.callee;
  const kind = isFunction(callback) && !callback.id ? "anonymous" : "named";
  const checked = through(callback, `${kind}(windlass$.${helper})`);
  if (canWrapReceiver(call)) return [through(object, "receiver"), checked];
  if (object.type === "Super") return [around(callback, "(windlass$.receiver(this), ", ")"), checked];

  const link = lastOptionalIn(object);
  // To wrap the method in `a.b?.()` would take its `this` away.
  const canWrapLink = link && (link.object || link.callee.type === "Identifier");
  if (!canWrapLink) return [through(callback, `unlessClass(windlass$.${helper})`)];
  linksBeforeReceivers.add(link);
  return [around(object, " windlass$.receiverInChain(", ")?.value"), checked];
}

const linksBeforeReceivers = new WeakSet();

/** The last `?.` before such a method tells whether the rest of its chain is skipped. */
export function wrapsOfLink(node) {
  return linksBeforeReceivers.has(node) ? [through(node.object ?? node.callee, "link")] : [];
}

export function canWrapReceiver({ callee: { object }, parent }) {
  return object.type !== "Super" && !mayShortCircuit(object) && parent.type !== "Decorator";
}

export function childrenOf(node) {
  const members = Object.entries(node).flatMap(([name, member]) => (name === "parent" ? [] : member));
  return members.filter((member) => typeof member?.type === "string");
}

export const isFunction = (node) => /^(Arrow)?Function(Declaration|Expression)$/.test(node.type);

/** These leave a value as it is. */
const TRANSPARENT = /^(Parenthesized|Chain|TSAs|TSSatisfies|TSNonNull)Expression$|^TSTypeAssertion$/;

/** The outermost node that has the same value. */
export const valueOf = (node) => (TRANSPARENT.test(node.parent.type) ? valueOf(node.parent) : node);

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
export const mayShortCircuit = (node) => lastOptionalIn(node) !== undefined;

function lastOptionalIn(node) {
  if (node.type === "TSNonNullExpression") return lastOptionalIn(node.expression);
  if (node.type !== "MemberExpression" && node.type !== "CallExpression") return undefined;
  return node.optional ? node : lastOptionalIn(node.object ?? node.callee);
}

/** The names that a parameter or a declaration binds. */
export function namesIn(pattern) {
  if (!pattern) return [];
  if (pattern.type === "Identifier") return [pattern.name];
  const parts = pattern.elements ?? pattern.properties ?? [pattern.left ?? pattern.argument ?? pattern.value];
  return parts.flatMap(namesIn);
}
