// Reads a workflow document into what the diagram draws. Paths are those that history uses.

import { asText } from "../api/json.js";
import { taskName } from "../ui/widgets.js";

/**
 * @typedef {object} Step
 * @property {string} name
 * @property {string} [title] What it is read out as and found by, if its name does not tell it from others.
 * @property {string} path
 * @property {any} definition
 * @property {string} kind Also names its icon.
 * @property {string} caption
 * @property {Exit[]} cases Of a switch.
 * @property {Exit[]} exits Where it can go, other than by a case.
 * @property {Step[]} [body]
 * @property {boolean} [repeats] Whether the body can run again.
 * @property {Step[]} [branches]
 * @property {Step[][]} [lanes] Lists side by side. Such a step has no card.
 * @property {Step[]} [handler] What runs after a caught error.
 * @property {Step[]} [undo]
 */
/** @typedef {{label?: string, target: string}} Exit */

/** @param {string} name */
const escaped = (name) => name.replaceAll("~", "~0").replaceAll("/", "~1");

/** @param {any} length */
export function lengthText(length) {
  if (typeof length === "string") return length;
  return Object.entries(length)
    .map(([unit, amount]) => `${asText(amount)} ${unit}`)
    .join(" ");
}

/** @param {any} task @returns {Partial<Step>} */
function readCall({ call, with: given }) {
  if (call === "persistencePoint") return { kind: "save", caption: "save" };
  if (call === "suspend") return { kind: "suspend", caption: "wait for an operator" };
  if (call !== "http") return { caption: call };
  return {
    kind: "http",
    caption: `${asText(given.method).toUpperCase()} ${asText(given.endpoint?.uri ?? given.endpoint)}`,
  };
}

/** @param {any} task @param {string} path @returns {Partial<Step>} */
function readTry(task, path) {
  const { retry, do: handler, then } = task.catch ?? {};
  const retries = task.metadata?.retryCount ?? retry?.limit?.attempt?.count;
  const policy = typeof retry === "string" ? `retry: ${retry}` : "retry";
  return {
    kind: retry ? "retry" : "try",
    caption: !retry ? "try" : retries === undefined ? policy : `retry up to ${asText(retries)}×`,
    body: readList(task.try, `${path}/try`),
    repeats: Boolean(retry),
    handler: handler && readList(handler, `${path}/catch/do`),
    exits: [{ target: task.then ?? "continue" }, ...(then ? [{ label: "on error", target: then }] : [])],
  };
}

/** @param {any} task @returns {Partial<Step>} */
function readSwitch(task) {
  /** @type {[string, any][]} */
  const cases = task.switch.flatMap(Object.entries);
  return {
    cases: cases.map(([label, { then }]) => ({ label, target: then ?? "continue" })),
    ...(cases.some(([, { when }]) => when === undefined) && { exits: [] }),
  };
}

/** @param {any} task @param {string} path @returns {Partial<Step>} */
function readListen({ listen: { to }, foreach }, path) {
  const types = [to.one ?? to.any ?? to.all].flat().map((filter) => asText(filter?.with?.type ?? "any event"));
  return {
    caption: types.join(to.all ? " and " : " or ") || "any event",
    body: foreach?.do && readList(foreach.do, `${path}/foreach/do`),
    repeats: true,
  };
}

/** `do` is last, because a `for` has one too. @type {Record<string, (task: any, path: string) => Partial<Step>>} */
const KINDS = {
  call: readCall,
  try: readTry,
  switch: readSwitch,
  listen: readListen,
  for: (task, path) => ({
    caption: `${task.metadata?.concurrency ? "in parallel, " : ""}each ${task.for.each ?? "item"} in ${asText(task.for.in)}`,
    body: readList(task.do, `${path}/do`),
    repeats: true,
  }),
  fork: ({ fork }, path) => ({
    caption: fork.compete ? "the first to end wins" : "in parallel",
    branches: readList(fork.branches, `${path}/fork/branches`),
  }),
  run: ({ run }) => ({
    caption: `${run.await === false ? "start" : "child"} ${run.workflow.namespace}.${run.workflow.name}`,
  }),
  emit: ({ emit }) => ({ caption: `emit ${asText(emit.event.with?.type)}` }),
  raise: (task) => ({
    caption: `raise ${asText(task.raise.error.title ?? task.raise.error.type ?? task.raise.error)}`,
    exits: [],
  }),
  wait: ({ wait }) => ({ caption: `wait ${lengthText(wait)}` }),
  set: () => ({}),
  do: (task, path) => ({ caption: "in turn", body: readList(task.do, `${path}/do`) }),
};

/** @param {string} name @param {any} task @param {string} parent @returns {Step} */
function readStep(name, task, parent) {
  const path = `${parent}/${escaped(name)}`;
  const kind = Object.keys(KINDS).find((key) => key in task) ?? "set";
  const undo = task.metadata?.compensate && readList(task.metadata.compensate, `${path}/metadata/compensate`);
  const exits = [{ target: task.then ?? "continue" }];
  const step = {
    name,
    path,
    definition: task,
    kind,
    caption: kind,
    cases: [],
    exits,
    undo,
    ...KINDS[kind](task, path),
  };
  const notes = [
    task.metadata?.background && "background",
    step.caption,
    task.if !== undefined && `if ${asText(task.if)}`,
  ];
  return { ...step, caption: notes.filter(Boolean).join(" · ") };
}

/** @param {any[]} items @param {string} path @returns {Step[]} */
const readList = (items, path) =>
  items.flatMap((item, index) => Object.entries(item).map(([name, task]) => readStep(name, task, `${path}/${index}`)));

/** What a document says at a task's path. @param {any} workflow @param {string} path */
export const definitionAt = (workflow, path) =>
  path
    .split("/")
    .slice(1)
    .reduce((part, key) => part?.[taskName(key)], workflow);

/** @param {any} workflow */
export const readWorkflow = (workflow) => ({
  steps: readList(workflow.do, "/do"),
  functions: Object.entries(workflow.use?.functions ?? {}).map(([name, task]) =>
    readStep(name, task, "/use/functions"),
  ),
});
