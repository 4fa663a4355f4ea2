/** The probe's workflows for replay and speed. The other languages' probes have the same. */

import { flow } from "../../../sdk/typescript/index.ts";

function draw(): object {
  return {
    clock: [Date.now(), performance.now()],
    random: Math.random(),
    uuid: crypto.randomUUID(),
    secure: Array.from(crypto.getRandomValues(new Uint32Array(4))),
    order: Array.from(new Set("abcdefgh")),
  };
}

export async function chance({ url }: { url: string }): Promise<object> {
  const post = (body: object) => flow.http("POST", url, { body });
  const first = draw();
  await post(first);
  await Promise.race([flow.sleep(0.05), flow.sleep(60)]);
  const second = draw();
  await Promise.all([0, 1].map((branch) => post({ first, second, branch })));
  await post({ first, second });
  return { first, second };
}

export async function long({ steps, activity }: { steps: number; activity: string }): Promise<number> {
  let number: unknown = 0;
  for (let step = 0; step < steps; step++) number = await flow.call(activity, number);
  await flow.listen("go");
  return steps;
}

export async function chain(input: unknown): Promise<unknown> {
  let document = input;
  for (let call = 0; call < 10; call++) document = await flow.call("bench.bump", document);
  return document;
}
