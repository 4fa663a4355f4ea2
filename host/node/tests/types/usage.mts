import { App, Client, type Context, FaultedError } from "windlass-workflows";
import { z } from "zod";

const app = new App();
const Order = z.object({ day: z.coerce.date(), cents: z.number().default(0) });

export const yearOf = app.activity(
  { name: "year", input: Order },
  ({ day }, { attempt }) => day.getFullYear() + attempt,
);
export const year: (order: { day: Date; cents: number }, context: Context) => number = yearOf;
app.activity(async function total(cents: number[], { signal }) {
  signal.throwIfAborted();
  return cents.length;
});
app.activity("named", (_: unknown, { idempotencyKey }) => idempotencyKey.length);
app.activity({ name: "limited", timeout: "2h" }, (text: string) => text);
// @ts-expect-error The schema gives no such member.
app.activity({ name: "wrong", input: Order }, ({ month }) => month);
// @ts-expect-error The function does not take what the schema gives.
app.activity({ name: "unfit", input: Order }, (text: string) => text);

await using host = await app.host({ store: "data", logger: console });
const client: Client = host;
try {
  const instance = await client.start<{ total: number }>("order");
  (await instance.output()).total.toFixed();
} catch (error) {
  if (error instanceof FaultedError) error.problem?.status.toFixed();
}
