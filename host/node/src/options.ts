/** Checks of arguments, for callers that have no type checker. */

/** The most that a timer can wait. */
const LONGEST_MS = 2 ** 31 - 1;

/** A misspelt option must not pass for an absent one. */
export function checkOptions<Options extends object>(options: Options, known: readonly (keyof Options)[]): void {
  if (typeof options !== "object" || options === null) {
    throw new TypeError(`options are an object, not ${options === null ? "null" : `a ${typeof options}`}`);
  }
  for (const [name, value] of Object.entries(options)) {
    if (!known.includes(name as keyof Options)) {
      throw new TypeError(`there is no option \`${name}\` here, only ${known.join(", ")}`);
    }
    if (name.endsWith("Ms") && value !== undefined && !isMilliseconds(value)) {
      throw new RangeError(`\`${name}\` must be a number of milliseconds from 0 to ${LONGEST_MS}`);
    }
  }
}

function isMilliseconds(value: unknown): boolean {
  return typeof value === "number" && value >= 0 && value <= LONGEST_MS;
}

export function checkText(subject: string, value: unknown): string {
  if (typeof value === "string" && value !== "" && value.isWellFormed()) return value;
  throw new TypeError(`${subject} must be a well-formed string that is not empty`);
}
