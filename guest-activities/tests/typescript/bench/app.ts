/** For benchmarks. The probe's top-level code draws random numbers, so it runs again in each sandbox; this does not. */

import { activities, workflows } from "../../../sdk/typescript/index.ts";
import { chain, long } from "../probe/workflows.ts";

function bump(document: { n: number }): { n: number } {
  return { ...document, n: document.n + 1 };
}

export const activity = activities({ bump: { run: bump, persistOnClose: true } });
export const workflow = workflows({ chain, long });
