// The actions of an operator: what each does, and to which instances.

import { hasEnded } from "../ui/widgets.js";

/**
 * @typedef {object} Action
 * @property {string} effect
 * @property {boolean} [isDestructive]
 * @property {string} [confirmation] For a selection, where the action's name alone would read as a refusal.
 * @property {string} [dismissal]
 * @property {(status: string) => boolean} appliesTo
 */

/** @type {Record<string, Action>} */
export const ACTIONS = {
  resume: {
    effect: "Work goes on, and what failed is repeated.",
    appliesTo: (status) => status === "suspended" || status === "faulted",
  },
  suspend: {
    effect: "Work holds where it is until it is resumed, and so do awaited children.",
    appliesTo: (status) => !hasEnded(status) && status !== "suspended",
  },
  migrate: {
    effect: "Work moves to the newest deployment of its workflow. Nothing that has completed is repeated.",
    appliesTo: (status) => !hasEnded(status) || status === "faulted",
  },
  cancel: {
    effect: "Work stops, completed tasks are compensated, and awaited children are cancelled too.",
    confirmation: "Cancel instances",
    dismissal: "Go back",
    isDestructive: true,
    appliesTo: (status) => !hasEnded(status),
  },
  terminate: {
    effect: "Work ends at once, and so do awaited children. Nothing is compensated.",
    isDestructive: true,
    appliesTo: (status) => !hasEnded(status),
  },
  purge: { effect: "State and history are deleted for good.", isDestructive: true, appliesTo: hasEnded },
};
