// The rules that tell where the promises of the project's own calls go, by way of `rewritten-calls.ts`.
import { helperOfMap, wrapOfEntrant } from "./rewrite-races.mjs";
import {
  argumentOf,
  isCallOf,
  isCallOn,
  isFunction,
  mayShortCircuit,
  through,
  throughCallback,
  valueOf,
} from "./syntax.mjs";

const LIKE_MAP = ["map", "flatMap", "filter", "find", "findIndex", "findLast", "some", "every", "reduce"];
const COMBINATORS = ["all", "allSettled", "any", "race"];
const WITHOUT_PROMISES = ["Math", "JSON", "Number", "String"];

export function wrapsForCalls(node) {
  if (node.type === "UnaryExpression" && node.operator === "void") return [through(node.argument, "voided")];
  if (node.type === "NewExpression" && node.callee.name === "Promise") return [through(node, "shared")];
  if (!isCallOf(node) || node.callee.type === "Super") return [];
  return [wrapOfValue(node), wrapOfEntrant(node), ...wrapsOfCallback(node)].filter(Boolean);
}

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
  if (isFrom) return [through(callback, "map")];
  return throughCallback(call, callback, isDropped ? "forEach" : helperOfMap(call));
}
