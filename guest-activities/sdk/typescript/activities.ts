import { Failure } from "./failure.ts";
import { parse, stringify, writeLike } from "./exact-json.ts";
import { describe, detail, failureWithin, traceback } from "./thrown.ts";
import { declareWants } from "./wanted.ts";

/** `never` admits a function of any input type. Types are erased, so only an `inputSchema` checks the input. */
type Body = (input: never) => unknown;

/** A function, with what the host should know about it. */
export interface Declaration {
  run: Body;
  description?: string;
  /** A JSON Schema that the host checks before each call. */
  inputSchema?: object;
  /** A JSON Schema that the host checks after each call. */
  outputSchema?: object;
  /** Saves the instance whenever the function completes. */
  persistOnClose?: boolean;
}

/** The WIT interface `windlass:activity/activity`. */
export interface Activities {
  describe(): object[];
  run(name: string, input: string): Promise<string>;
  /** For the build, as is `warmUp`. */
  declareWants(): void;
  warmUp(): Promise<void>;
}

const WARM_UP_RUNS = 30;

/** The functions that this component offers as activities, by which its workflows may name them. */
export const activityNames = new Map<Body, string>();

/** Makes the component's export, which must be named `activity`. The keys are the names that workflows call. */
export function activities(functions: Record<string, Body | Declaration>): Activities {
  const declarations = new Map(
    Object.entries(functions).map(([name, each]): [string, Declaration] => [
      name,
      typeof each === "function" ? { run: each } : each,
    ]),
  );
  for (const [name, { run }] of declarations) activityNames.set(run, name);
  return {
    describe: () =>
      Array.from(declarations, ([name, { description, inputSchema, outputSchema, persistOnClose = false }]) => ({
        name,
        description,
        inputSchema: inputSchema && stringify(inputSchema),
        outputSchema: outputSchema && stringify(outputSchema),
        persistOnClose,
      })),
    declareWants,
    run: (name, input) => run(declarations, name, input),
    warmUp,
  };
}

async function run(declarations: Map<string, Declaration>, name: string, input: string): Promise<string> {
  try {
    const declaration = declarations.get(name);
    if (!declaration) throw Failure.configuration(`this component has no function \`${name}\``);
    const argument = parse(input);
    const output = await declaration.run(argument as never);
    writeLike(argument, output);
    return outputText(output);
  } catch (thrown) {
    // The bindings return an error's `payload` as the failure. Without one they trap.
    throw Object.assign(new Error("the activity failed"), { payload: witFailure(thrown) });
  }
}

/** Puts what the engine sets up on first use, such as compiled patterns, in the snapshot. */
async function warmUp(): Promise<void> {
  const sample = new Map([["copy", { run: (document: object) => ({ ...document }) }]]);
  for (let count = 0; count < WARM_UP_RUNS; count++) {
    await run(sample, "copy", '{"text":"a","number":1,"list":[1.5,null]}');
    await run(sample, "copy", '{"text":"€"}');
  }
}

function outputText(output: unknown): string {
  try {
    return stringify(output);
  } catch (cause) {
    throw new Failure(`the output is not JSON: ${cause instanceof Error ? cause.message : ""}`, { permanent: true });
  }
}

function witFailure(thrown: unknown): object {
  const failure = failureWithin(thrown) ?? new Failure(describe(thrown));
  const { retryAfterMs } = failure.problem;
  return {
    type: failure.type,
    detail: detail(thrown, failure).toWellFormed(),
    status: failure.status,
    permanent: failure.permanent,
    retryAfterMs: retryAfterMs === undefined ? undefined : BigInt(retryAfterMs),
    traceback: traceback(thrown),
  };
}
