// JSON in which no number loses a digit.

/** Whether this browser can show a reviver the source text of a number. */
export const keepsEveryDigit = "rawJSON" in JSON;

/**
 * Like `JSON.parse`, but a number that a double would alter stays raw, and `JSON.stringify` writes it as it was.
 * @param {string} text
 */
export function parse(text) {
  return JSON.parse(text, (_, value, context) =>
    typeof value === "number" && String(value) !== context.source ? JSON.rawJSON(context.source) : value,
  );
}

/** @param {unknown} value */
export const pretty = (value) => JSON.stringify(value ?? null, null, 2);

/** A string as it is, and anything else as JSON. @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

/**
 * What someone typed, unchanged, once it is known to be one JSON value.
 * @param {string} text
 * @param {string} subject
 */
export function checked(text, subject) {
  try {
    JSON.parse(text);
  } catch (cause) {
    throw new Error(`${subject} is not JSON: ${/** @type {Error} */ (cause).message}`, { cause });
  }
  return text;
}
