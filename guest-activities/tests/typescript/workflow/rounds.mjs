// Talks to a body as the host does.
import { workflows } from "../../../sdk/typescript/index.ts";

export const done = (step, output = null) => ({ is: "done", step, output });
export const event = (step, type, data = null) => done(step, { id: `e${step}`, source: "/test", type, data });

/** Returns the first round's commands, and a function for further rounds. */
export async function begin(main, input = null) {
  const body = workflows({ main });
  const round = async (...news) => JSON.parse(await body.round(JSON.stringify(news)));
  return [await round({ is: "start", component: "shop", workflow: "main", id: "i", input }), round];
}

/** Each command as `DO NUMBER NAME`, and `in STRETCH` for a step that is not the function's. */
export function brief(commands) {
  const words = ({ do: verb, step, stretch, name }) =>
    [verb, step ?? stretch, name, step && stretch && `in ${stretch}`];
  return commands.map((command) => words(command).filter((word) => word !== undefined).join(" "));
}

/** The names of the activities that were called, each with its time. */
export function calls(run) {
  return run.steps.filter(({ kind }) => kind === "call").map(({ name, at }) => `${name}@${at}`).join(" ");
}
