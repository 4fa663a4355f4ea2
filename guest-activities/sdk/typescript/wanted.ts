/** The wants that top-level code has declared. */

import { declare, type Kind } from "windlass:activity/wants@0.1.0";

export type { Kind };

export const wanted: { kind: Kind; name: string; reason?: string }[] = [];

/** Part of `describe`. */
export function declareWants(): void {
  for (const { kind, name, reason } of wanted) declare(kind, name, reason);
}
