/** The mocks of a native test. */

import type { Code } from "../workflow/body.ts";

export class Mocks {
  readonly #answers: Map<string, Code | undefined>;
  readonly #unused: Set<string>;
  /** The component's own functions that have run, for lack of a mock. */
  readonly #real = new Set<string>();

  constructor(answers: Record<string, Code>) {
    this.#answers = new Map(Object.entries(answers));
    this.#unused = new Set(this.#answers.keys());
  }

  use(name: string): Code | undefined {
    this.#unused.delete(name);
    return this.#answers.get(name);
  }

  noteReal(name: string): void {
    this.#real.add(name);
  }

  /** Throws if a function has run for real, and a mock that looks meant for it was never used. */
  checkSpelling(component: string, isOwn: (name: string) => boolean): void {
    const lastPart = (name: string) => name.split(".").at(-1);
    for (const mock of this.#unused) {
      if (isOwn(mock)) continue;
      const real = Array.from(this.#real).filter(
        (name) => mock.startsWith(`${component}.`) || lastPart(name) === lastPart(mock),
      );
      if (real.length === 0) continue;
      const ran = real.join("`, `");
      throw new Error(`nothing used the mock \`${mock}\`, and \`${ran}\` ran for real; rename or remove it`);
    }
  }
}
