/** How objects and arrays were written, where JavaScript would change that in passing them on. */

export interface Form {
  /** By member, the numbers that a double cannot hold. */
  digits?: Map<string, string>;
  /** JavaScript lists keys such as "7" before all others. */
  order?: string[];
}

export const forms = new WeakMap<object, Form>();

/** Lets a copy such as `{ ...original, more }` be written as the original was. */
export function writeLike(original: unknown, copy: unknown): void {
  if (!isObject(original) || !isObject(copy)) return;
  const form = forms.get(original);
  if (form && !forms.has(copy)) forms.set(copy, form);
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
