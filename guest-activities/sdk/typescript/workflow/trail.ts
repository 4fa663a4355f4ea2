/** Follows the code of a call that goes to a race, so that its listeners are known however late it opens them. */

import { Cleanup } from "./cleanup.ts";
import type { Entrant } from "./entrants.ts";
import { currentScope, type Place, type Scope } from "./scope.ts";

/** A cleanup that has ended grants nothing, but is still carried across each `await`, at no cost to other code. */
export class Trail extends Cleanup {
  /** The place of the code that made the call. */
  readonly origin: Place;

  /** The code that runs now enters it. */
  constructor(scope: Scope, entrant: Entrant) {
    const origin = placeOf(scope);
    super(scope, entrant);
    this.origin = origin;
    this.end();
  }
}

/** The place of the code that runs now, as if no trail were followed. */
export function placeOf(scope: Scope): Place {
  return scope.cleanup instanceof Trail ? scope.cleanup.origin : scope.place;
}

/** Keeps a block or branch, which has a scope of its own, on the trail of the code that runs now. */
export function onTrail<Values extends unknown[]>(code: (...values: Values) => unknown): typeof code {
  const entrant = currentScope().cleanup?.entrant;
  if (!entrant) return code;
  return (...values) => {
    new Trail(currentScope(), entrant);
    return code(...values);
  };
}
