/** Mends the engine's own methods. */

type Method = (this: unknown, ...values: unknown[]) => unknown;

/** Top-level code can run again. By then the method has been replaced, perhaps by a polyfill, and stays as it is. */
export function replaceBuiltIn(owner: object, name: string, replacement: (original: Method) => Method): void {
  const methods = owner as Record<string, Method>;
  const isBuiltIn = String(methods[name]).includes("[native code]");
  if (isBuiltIn) methods[name] = replacement(methods[name]);
}
