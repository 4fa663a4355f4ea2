// The rules that tell where the promises of the project's own calls go, by way of `rewritten-calls.ts`.
import {
  argumentOf,
  isCallOf,
  isCallOn,
  isFunction,
  mayShortCircuit,
  nodesIn,
  through,
  throughCallback,
} from "./syntax.mjs";

/** These leave a value as it is. */
const TRANSPARENT = /^(Parenthesized|Chain|TSAs|TSSatisfies|TSNonNull)Expression$|^TSTypeAssertion$/;
const LIKE_MAP = ["map", "flatMap", "filter", "find", "findIndex", "findLast", "some", "every", "reduce"];
const COMBINATORS = ["all", "allSettled", "any", "race"];
const WITHOUT_PROMISES = ["Math", "JSON", "Number", "String"];

export function wrapsForCalls(node) {
  if (node.type === "UnaryExpression" && node.operator === "void") return [through(node.argument, "voided")];
  if (node.type === "NewExpression" && node.callee.name === "Promise") return [through(node, "shared")];
  if (!isCallOf(node) || node.callee.type === "Super") return [];
  return [wrapOfValue(node), wrapOfEntrant(node), ...wrapsOfCallback(node)].filter(Boolean);
}

/** The outermost node that has the same value. */
const valueOf = (node) => (TRANSPARENT.test(node.parent.type) ? valueOf(node.parent) : node);
const isStatement = (call) => valueOf(call).parent.type === "ExpressionStatement";
const isInFunction = ({ parent }) => Boolean(parent) && (isFunction(parent) || isInFunction(parent));

function wrapOfValue(call) {
  const value = valueOf(call);
  if (isStatement(call)) return through(call, "dropped");
  const isMidChain = value.parent.object === value || value.parent.callee === value;
  if (isMidChain && mayShortCircuit(call)) return undefined;
  // The generator goes on after this item, for whoever asks next.
  if (isCallOf(call, ["next"]) && isHandedOn(value)) return through(call, "shared");
  if (isHandedOn(value) || !isInFunction(call) || WITHOUT_PROMISES.includes(call.callee.object?.name)) return undefined;
  return through(call, "stored");
}

/** Whether a promise in this place is waited for, is left to the caller, or is sure to be noticed. */
function isHandedOn(value) {
  const { parent } = value;
  switch (parent.type) {
    case "AwaitExpression":
    case "ReturnStatement":
    case "ArrowFunctionExpression":
    case "Decorator":
      return true;
    case "UnaryExpression":
      return parent.operator === "void";
    case "ArrayExpression":
      return isCallOn(parent.parent, "Promise", COMBINATORS);
    case "MemberExpression":
      return parent.object === value && parent.parent.callee === parent;
    default:
      return parent.callee === value;
  }
}

function wrapsOfCallback(call) {
  const isDropped = isCallOf(call, ["forEach"]) || (isCallOf(call, ["map"]) && isStatement(call));
  const isFrom = isCallOn(call, "Array", ["from"]);
  const callback = (isFrom || isDropped || isCallOf(call, LIKE_MAP)) && argumentOf(call, isFrom ? 1 : 0);
  if (!callback) return [];
  return isFrom ? [through(callback, "map")] : throughCallback(call, callback, isDropped ? "forEach" : "map");
}

function wrapOfEntrant(call) {
  if (isCallOn(call, "flow")) return isInRace(endOfChain(call)) && through(call, "alone");
  // While it waits for an argument, other code may open listeners.
  const waits = () => nodesIn(call).some(({ type }) => type === "AwaitExpression" || type === "YieldExpression");
  return isInRace(call) && !waits() && through(call, "entered", "windlass$.entrant()");
}

/** The last of the calls of `then` and `catch` that follow a call, or itself. */
function endOfChain(call) {
  const next = call.parent.parent;
  return call.parent.object === call && isCallOf(next, ["then", "catch"]) ? endOfChain(next) : call;
}

/** Whether its value goes into the list of a race, and so nowhere else. */
function isInRace(call) {
  const { parent } = valueOf(call);
  if (parent.type === "ArrayExpression") return isListOfRace(parent);
  return parent.type === "ArrowFunctionExpression" && isCallOf(parent.parent, ["map"]) && isListOfRace(parent.parent);
}

function isListOfRace({ parent }) {
  if (parent.type !== "SpreadElement") return isCallOn(parent, "Promise", ["race", "any"]);
  return parent.parent.type === "ArrayExpression" && isListOfRace(parent.parent);
}
