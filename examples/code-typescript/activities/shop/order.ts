/** An order: stock is held and paid for, and after an hour and an approval each line is shipped. */

import { charge, type Line, release, reserve } from "./back-office.ts";
import { flow } from "./sdk/index.ts";

const HOUR = 3600;
const WEEK = 7 * 24 * HOUR;

interface Order {
  lines: Line[];
}

interface Receipt {
  payment: string;
  approvedBy: string;
  parcels: string[];
}

const lineSchema = {
  type: "object",
  required: ["sku", "quantity"],
  properties: { sku: { type: "string" }, quantity: { type: "integer", minimum: 1 } },
};

export const orderSchema = {
  type: "object",
  required: ["lines"],
  properties: { lines: { type: "array", minItems: 1, items: lineSchema } },
};

export async function order({ lines }: Order): Promise<Receipt> {
  // If the order fails or is cancelled from here on, the stock is released.
  const held = await flow.call(reserve, { lines }, { undo: (hold) => flow.call(release, hold) });
  const paid = await flow.call(charge, { cents: held.cents }, { retry: { count: 10, delay: 1, exponential: true } });
  await flow.sleep(HOUR);
  const approval = await flow.listen<{ by?: string } | null>("com.example.approved", { timeout: WEEK });
  const parcels = await Promise.all(lines.map((line) => flow.child(ship, line)));
  return { payment: paid.id, approvedBy: approval.data?.by ?? "nobody", parcels };
}

export async function ship({ sku, quantity }: Line): Promise<string> {
  const parcel = `${quantity} × ${sku}`;
  await flow.emit("com.example.shipped", { parcel });
  return parcel;
}
