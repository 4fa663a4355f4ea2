/** The workflow `__name__.welcome`, and the activity that it calls. */

import { activities, flow, workflows } from "./sdk/index.ts";

interface Person {
  name: string;
}

// Types are gone at run time, so a schema checks the input.
const inputSchema = { type: "object", required: ["name"], properties: { name: { type: "string" } } };

function greet(person: Person): { greeting: string } {
  return { greeting: `Hello, ${person.name}!` };
}

async function welcome(person: Person): Promise<{ greeting: string }> {
  const greeting = await flow.call(greet, person, { retry: { count: 3, delay: 1 } });
  await flow.sleep(1);
  return greeting;
}

export const activity = activities({ greet: { run: greet, inputSchema } });
export const workflow = workflows({ welcome: { run: welcome, inputSchema } });
