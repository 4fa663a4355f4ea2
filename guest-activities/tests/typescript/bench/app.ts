/** For benchmarks. The probe's top-level code draws random numbers, so it runs again in each sandbox; this does not. */

import { workflows } from "../../../sdk/typescript/index.ts";
import { chain, long } from "../probe/workflows.ts";

export const workflow = workflows({ chain, long });
