/** The engine has no `Intl`, and ignores locales and their options. That gives wrong results, so they are refused. */

import { replaceBuiltIn } from "./built-ins.ts";

const REMEDY = "format or compare in your own code, or import a polyfill that replaces this method";
/** All other languages change case alike. */
const OWN_CASE_RULES = /(^|,)(az|el|lt|tr)\b/i;

function refuse(owner: object, name: string, ignores: (...values: unknown[]) => boolean): void {
  replaceBuiltIn(owner, name, (original) => function (...values) {
    if (!ignores(...values)) return original.apply(this, values);
    throw new TypeError(`\`${name}\` would ignore its locale and options, since the engine has no \`Intl\`; ${REMEDY}`);
  });
}

const hasEither = (locales: unknown, options: unknown) => locales !== undefined || options !== undefined;
const hasOwnCaseRules = (locales: unknown) => OWN_CASE_RULES.test(String(locales));
const typedArrayPrototype = Object.getPrototypeOf(Uint8Array.prototype) as object;

for (const owner of [Number.prototype, BigInt.prototype, Date.prototype, Array.prototype, typedArrayPrototype]) {
  refuse(owner, "toLocaleString", hasEither);
}
refuse(Date.prototype, "toLocaleDateString", hasEither);
refuse(Date.prototype, "toLocaleTimeString", hasEither);
refuse(String.prototype, "localeCompare", (_other, locales, options) => hasEither(locales, options));
refuse(String.prototype, "toLocaleLowerCase", hasOwnCaseRules);
refuse(String.prototype, "toLocaleUpperCase", hasOwnCaseRules);
