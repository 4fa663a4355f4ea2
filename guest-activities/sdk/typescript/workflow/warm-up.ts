/** Runs a workflow during the build, so that what the engine sets up on first use is in the snapshot. */

import { Body } from "./body.ts";
import { flow } from "./flow.ts";
import { observe } from "./promises.ts";
import { awaited } from "./rewritten-cancels.ts";

const RUNS = 12;
const CALLS = 20;
/** More than the sample's promises need to come to rest. */
const TICKS = 20;

async function sample(input: unknown): Promise<unknown> {
  let document = input;
  for (let call = 0; call < CALLS; call++) document = await awaited(flow.call("sample.step", document));
  return document;
}

/** The build has no timers. */
function afterTicks(callback: () => void): void {
  let promise: Promise<unknown> = Promise.resolve();
  for (let tick = 0; tick < TICKS; tick++) promise = observe(promise, () => {}, undefined);
  void observe(promise, callback, undefined);
}

export async function warmUp(): Promise<void> {
  const document = { text: "a", number: 1, list: [1.5, null] };
  for (let run = 0; run < RUNS; run++) {
    const body = new Body(new Map([["sample", { run: sample }]]), afterTicks);
    const tell = (news: object) => body.round(JSON.stringify([news]));
    await tell({ is: "start", component: "sample", workflow: "sample", id: "sample", input: document });
    for (let step = 1; step <= CALLS; step++) await tell({ is: "done", step, output: document });
  }
}
