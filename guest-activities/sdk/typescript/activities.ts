import { Failure } from "./failure.ts";
import { parse, stringify, writeLike } from "./exact-json.ts";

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
        const argument = parse(input);
        const output = await declaration.run(argument as never);
        writeLike(argument, output);
        return outputText(output);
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
  const failure = failureWithin(thrown) ?? new Failure(describe(thrown));
  const waitMs = Math.min(Math.ceil(failure.retryAfterMs ?? 0), Number.MAX_SAFE_INTEGER);
  return {
    type: failure.type,
    detail: detail(thrown, failure).toWellFormed(),
    status: failure.status,
    permanent: failure.permanent,
    retryAfterMs: waitMs > 0 ? BigInt(waitMs) : undefined,
    traceback: isError(thrown) ? traceback(thrown).toWellFormed() : undefined,
  };
}

/** The Failure that was thrown, or that an error holds as its cause or another member, as libraries wrap them. */
function failureWithin(thrown: unknown): Failure | undefined {
  const found = new Set([thrown]);
  for (const each of found) {
    if (each instanceof Failure) return each;
    if (!isError(each)) continue;
    for (const { value } of Object.values(Object.getOwnPropertyDescriptors(each))) found.add(value);
  }
  return undefined;
}

function detail(thrown: unknown, failure: Failure): string {
  if (thrown === failure) return failure.message;
  const outer = describe(thrown);
  return outer.includes(failure.message) ? outer : `${outer}: ${failure.message}`;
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
