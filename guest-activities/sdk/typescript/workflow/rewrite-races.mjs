// The rules that tell which calls go to `Promise.race` or `any`, by way of `rewritten-calls.ts`.
import { childrenOf, isCallOf, isCallOn, nodesIn, through, valueOf } from "./syntax.mjs";

export function wrapOfEntrant(call) {
  const isStep = isCallOn(call, "flow") && !isCallOf(call, ["race"]);
  if (isStep && isInRace(endOfChain(call))) return through(call, "alone");
  if (isStep && !isCallOf(call, ["listen", "retry"])) return undefined;
  const begin = isInRace(call) ? "entrant" : mayReachRace(call) && "heldEntrant";
  // While it waits for an argument, other code may open listeners.
  const waits = () => nodesIn(call).some(({ type }) => type === "AwaitExpression" || type === "YieldExpression");
  return begin && !waits() && through(call, "entered", `windlass$.${begin}()`);
}

/** What the callback of a `map`, or of a method like it, is passed through. */
export function helperOfMap(call) {
  if (!isCallOf(call, ["map"])) return "map";
  if (isListOfRace(call)) return "mapOfEntrants";
  return isGivenRacedName(call) ? "mapOfHeldEntrants" : "map";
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

/** Whether it goes to a variable that is raced, or to a function that may race it, as in `await within(9, next())`. */
function mayReachRace(call) {
  const { parent } = valueOf(call);
  if (isGivenRacedName(parent.type === "ArrayExpression" ? parent : call)) return true;
  if (!isCallOf(parent) || !parent.arguments.includes(valueOf(call))) return false;
  if (isCallOf(parent, ["push"])) return racedNames(call).has(nameOf(parent.callee.object));
  const isWaitedFor = /^(AwaitExpression|ReturnStatement|ArrowFunctionExpression)$/.test(valueOf(parent).parent.type);
  return parent.callee.type === "Identifier" && isWaitedFor;
}

function isGivenRacedName(node) {
  const { parent } = valueOf(node);
  const isAssigned = parent.type === "VariableDeclarator" || parent.type === "AssignmentExpression";
  return isAssigned && racedNames(node).has(nameOf(parent.id ?? parent.left));
}

const nameOf = (node) => node.name ?? node.property?.name;
const namesByFile = new WeakMap();

/** The names in the lists of a file's races. One too many only has a call followed for nothing. */
function racedNames(node) {
  if (node.parent) return racedNames(node.parent);
  if (!namesByFile.has(node)) {
    const lists = racesIn(node).flatMap((race) => race.arguments.flatMap(nodesIn));
    namesByFile.set(node, new Set(lists.map(({ name }) => name).filter(Boolean)));
  }
  return namesByFile.get(node);
}

function racesIn(node) {
  const inner = childrenOf(node).flatMap(racesIn);
  return isCallOn(node, "Promise", ["race", "any"]) ? [node, ...inner] : inner;
}
