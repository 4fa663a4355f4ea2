// The actions of an operator: what each does, and to which instances.

import { hasEnded } from "../ui/widgets.js";

/** @type {Record<string, {effect: string, isDestructive?: boolean, appliesTo: (status: string) => boolean}>} */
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
