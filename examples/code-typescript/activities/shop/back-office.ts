/** Activities that stand for a warehouse and a payment provider, so that the example needs no server. */

import { context, Failure, log } from "./sdk/index.ts";

const PRICES_IN_CENTS = new Map([
  ["rope", 1200],
  ["anchor", 25_000],
]);
const CARD_LIMIT_CENTS = 100_000;

export interface Line {
  sku: string;
  quantity: number;
}

interface Hold {
  lines: Line[];
  cents: number;
}

function priceOf({ sku, quantity }: Line): number {
  const cents = PRICES_IN_CENTS.get(sku);
  if (cents === undefined) throw new Failure(`there is no ${sku}`, { status: 404, permanent: true });
  return cents * quantity;
}

export function reserve({ lines }: { lines: Line[] }): Hold {
  return { lines, cents: lines.reduce((sum, line) => sum + priceOf(line), 0) };
}

export function release({ lines }: Hold): void {
  log.info(`released ${lines.map((line) => line.sku).join(", ")}`);
}

export function charge({ cents }: { cents: number }): { id: string } {
  if (cents > CARD_LIMIT_CENTS) throw new Failure("the card was declined", { status: 402, permanent: true });
  return { id: `pay-${context.current().idempotencyKey}` };
}
