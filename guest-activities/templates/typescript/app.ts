/** Workflows call these functions as `__name__.FUNCTION`. */

import { activities } from "./sdk/index.ts";

function greet(person: { name: string }): { greeting: string } {
  return { greeting: `Hello, ${person.name}!` };
}

export const activity = activities({
  // Types are gone at run time, so a schema checks the input. A bare `greet,` would do without one.
  greet: {
    run: greet,
    inputSchema: { type: "object", required: ["name"], properties: { name: { type: "string" } } },
  },
});
