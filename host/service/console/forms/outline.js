// A value in the shape of a JSON Schema, to fill in.

import { asText } from "../api/json.js";

/** Bounds beyond this are left for the user to meet. */
const LONGEST = 100;
const MOST_VALUES = 2000;

/** @param {unknown} bound @param {number} absent */
const numberOr = (bound, absent) => (bound === undefined ? absent : Number(asText(bound)));

/** The number nearest to zero that the bounds allow. @param {any} schema @param {boolean} isInteger */
function numberWithin(schema, isInteger) {
  const least = numberOr(schema.minimum, -Infinity);
  const most = numberOr(schema.maximum, Infinity);
  const above = numberOr(schema.exclusiveMinimum, -Infinity);
  const below = numberOr(schema.exclusiveMaximum, Infinity);
  const low = Math.max(least, above);
  const high = Math.min(most, below);
  const step = numberOr(schema.multipleOf, 1);
  const nearest = Math.round(Math.min(high, Math.max(low, 0)) / step);
  const steps = [nearest, nearest + 1, nearest - 1].map((times) => times * step);
  const candidates = isInteger ? steps : [...steps, (low + high) / 2];
  const fitting = candidates.find((value) => value >= least && value <= most && value > above && value < below) ?? 0;
  // A double would round a larger bound.
  return Math.abs(fitting) > Number.MAX_SAFE_INTEGER ? (schema.minimum ?? schema.maximum ?? fitting) : fitting;
}

/** @param {any} root @param {string} reference */
function referredTo(root, reference) {
  if (!reference.startsWith("#")) return undefined;
  const keys = reference.split("/").slice(1);
  return keys.reduce((part, key) => part?.[decodeURIComponent(key).replaceAll("~1", "/").replaceAll("~0", "~")], root);
}

/** @param {any} one @param {any} other */
const merged = (one, other) => ({
  ...one,
  ...other,
  ...((one?.properties || other?.properties) && { properties: { ...one?.properties, ...other?.properties } }),
});

/** @param {any} root @returns {unknown} */
export function outline(root) {
  let values = 0;

  /**
   * One schema for all that `$ref`, `allOf` and a choice of `anyOf` or `oneOf` say. Undefined if it contains itself.
   * @param {any} schema @param {Set<string>} followed The references around it; its own are added. @returns {any}
   */
  function flattened(schema, followed) {
    const { $ref, allOf = [], anyOf, oneOf, ...own } = schema ?? {};
    if (followed.has($ref) || ++values > MOST_VALUES) return undefined;
    if ($ref) followed.add($ref);
    const choices = /** @type {any[]} */ (anyOf ?? oneOf ?? []).filter((choice) => !followed.has(choice.$ref));
    const choice = choices.find(({ type }) => type !== "null") ?? choices[0];
    const parts = [$ref && referredTo(root, $ref), ...allOf, choice].filter(Boolean);
    return [...parts.map((part) => flattened(part, followed)), own].reduce(merged);
  }

  /** @param {any} given @param {Set<string>} around @returns {unknown} */
  function valueOf(given, around) {
    const followed = new Set(around);
    const schema = flattened(given, followed);
    if (!schema) return undefined;
    const example = [schema.const, schema.default, schema.examples?.[0], schema.enum?.[0]].find(
      (value) => value !== undefined,
    );
    if (example !== undefined) return example;
    const types = [schema.type].flat();
    const type = types.find((name) => name !== "null") ?? types[0];
    /** @param {unknown} bound */
    const length = (bound) => Math.min(numberOr(bound, 0), LONGEST);
    switch (type) {
      case "null":
        return null;
      case "boolean":
        return false;
      case "string":
        return "x".repeat(length(schema.minLength));
      case "integer":
      case "number":
        return numberWithin(schema, type === "integer");
      case "array":
        return Array.from({ length: length(schema.minItems) }, (_, index) =>
          valueOf(schema.prefixItems?.[index] ?? schema.items, followed),
        );
      default:
        return Object.fromEntries(
          Object.entries(schema.properties ?? {}).map(([name, member]) => [name, valueOf(member, followed)]),
        );
    }
  }

  return valueOf(root, new Set());
}
