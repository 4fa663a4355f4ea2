import { Failure } from "./failure.ts";
import { parse, stringify } from "./json.ts";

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
interface Exports {
  describe(): object[];
  run(name: string, input: string): Promise<string>;
}

/** Makes the component's export, which must be named `activity`. The keys are the names that workflows call. */
export function activities(functions: Record<string, Body | Declaration>): Exports {
  const declarations = new Map(
    Object.entries(functions).map(([name, each]): [string, Declaration] => [
      name,
      typeof each === "function" ? { run: each } : each,
    ]),
  );
  return {
    describe: () =>
      Array.from(declarations, ([name, { description, inputSchema, outputSchema, persistOnClose = false }]) => ({
        name,
        description,
        inputSchema: inputSchema && stringify(inputSchema),
        outputSchema: outputSchema && stringify(outputSchema),
        persistOnClose,
      })),
    async run(name, input) {
      try {
        const declaration = declarations.get(name);
        if (!declaration) throw Failure.configuration(`this component has no function \`${name}\``);
        return outputText(await declaration.run(parse(input) as never));
      } catch (thrown) {
        // The bindings return an error's `payload` as the failure. Without one they trap.
        throw Object.assign(new Error("the activity failed"), { payload: witFailure(thrown) });
      }
    },
  };
}

function outputText(output: unknown): string {
  try {
    return stringify(output);
  } catch (cause) {
    throw new Failure(`the output is not JSON: ${cause instanceof Error ? cause.message : ""}`, { permanent: true });
  }
}

function witFailure(thrown: unknown): object {
  const failure = thrown instanceof Failure ? thrown : new Failure(describe(thrown));
  const waitMs = Math.min(Math.ceil(failure.retryAfterMs ?? 0), Number.MAX_SAFE_INTEGER);
  return {
    type: failure.type,
    detail: failure.message.toWellFormed(),
    status: failure.status,
    permanent: failure.permanent,
    retryAfterMs: waitMs > 0 ? BigInt(waitMs) : undefined,
    traceback: isError(thrown) ? traceback(thrown).toWellFormed() : undefined,
  };
}

/** Unlike `instanceof`, this holds for errors from the bindings' realm. */
function isError(thrown: unknown): thrown is Error {
  return thrown instanceof Error || Object.prototype.toString.call(thrown) === "[object Error]";
}

function describe(thrown: unknown): string {
  if (isError(thrown) || typeof thrown === "string") return String(thrown);
  try {
    return stringify(thrown);
  } catch {
    return "something that is not an Error was thrown";
  }
}

function traceback(error: Error): string {
  const chain = new Set<Error>();
  for (let link: unknown = error; isError(link) && !chain.has(link); link = link.cause) chain.add(link);
  return Array.from(chain, (link) => `${String(link)}\n${link.stack ?? ""}`).join("Caused by: ");
}
