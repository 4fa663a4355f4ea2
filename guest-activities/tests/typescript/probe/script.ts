/** A workflow that does what its input says, in the same way as that of the other languages' probes. */

import { Failure, flow, type HttpOptions, http, type Retry, sql } from "../../../sdk/typescript/index.ts";

export interface Op extends Pick<HttpOptions, "body" | "secretHeaders" | "timeout" | "undoIfAttempted"> {
  op: string;
  name: string;
  input: unknown;
  retry: Retry;
  undo?: Op;
  method: string;
  url: string;
  seconds: number;
  type: string;
  subject?: string;
  where?: object;
  data: unknown;
  value: unknown;
  ops: Op[];
  cleanup: Op;
  detail: string;
  text: string;
}

export function mirror(input: unknown): unknown {
  return input;
}

function nap({ seconds }: Op): Promise<void> {
  return new Promise((wake) => setTimeout(wake, seconds * 1000));
}

async function answer({ type }: Op): Promise<unknown> {
  const request = await flow.listen(type);
  if (request.data === "no") await request.refuse("no", { status: 422 });
  else await request.reply({ got: request.data });
  return request.data;
}

async function attempt({ ops }: Op): Promise<unknown> {
  try {
    return await script({ ops });
  } catch (thrown) {
    if (thrown instanceof Failure) return { caught: thrown.status };
    throw thrown;
  }
}

async function cleanUpAfter({ ops, cleanup }: Op): Promise<unknown> {
  try {
    return await script({ ops });
  } finally {
    await perform(cleanup);
  }
}

const OPS: Record<string, (op: Op) => unknown> = {
  call: ({ name, input, retry, timeout, undo, undoIfAttempted }) =>
    flow.call(name, input, { retry, timeout, undo: undo && (() => perform(undo)), undoIfAttempted }),
  own: ({ input }) => flow.call(mirror, input),
  async http({ method, url, body, secretHeaders }) {
    const { status, content } = await flow.http(method, url, { body, secretHeaders });
    return { status, content };
  },
  sleep: ({ seconds }) => flow.sleep(seconds),
  nap,
  doze: nap,
  listen: async ({ type, subject, where, timeout }) => (await flow.listen(type, { subject, where, timeout })).data,
  answer,
  emit: ({ type, data }) => flow.emit(type, data).then(() => null),
  callback: async ({ type }) => (await flow.callback(type)).url,
  child: ({ name, input }) => flow.child(name, input),
  spawn: ({ name, input }) => flow.spawn(name, input),
  retry: ({ retry, ops }) => flow.retry(() => script({ ops }), retry),
  compensate: ({ undo }) => flow.compensate(() => perform(undo as Op)),
  save: () => flow.save(),
  label: ({ name, value }) => flow.label(name, value),
  query: ({ name, value }) => flow.query(name, value),
  all: ({ ops }) => Promise.all(ops.map(perform)),
  race: ({ ops }) => flow.race(ops.map((op) => () => perform(op))),
  try: attempt,
  finally: cleanUpAfter,
  fail({ detail }) {
    throw new Failure(detail);
  },
  bug: () => BigInt("seven"),
  spin() {
    for (;;);
  },
  stall: () => new Promise(() => {}),
  print: ({ text }) => console.log(text),
  now: () => Date.now() / 1000,
  random: () => crypto.randomUUID(),
  "direct-http": ({ url }) => http.get(url).status,
  "direct-sql": () => new sql.Database("shop").query("SELECT 1"),
  restart: ({ input }) => flow.restart(input),
};

async function perform(op: Op): Promise<unknown> {
  return (await OPS[op.op](op)) ?? null;
}

export async function script({ ops }: { ops: Op[] }): Promise<unknown[]> {
  const results = [];
  for (const op of ops) results.push(await perform(op));
  return results;
}
