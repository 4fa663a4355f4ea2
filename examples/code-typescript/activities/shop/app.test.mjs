// node sdk/test.mjs app.test.mjs
import assert from "node:assert/strict";
import { test } from "node:test";

import "./app.ts";
import { order } from "./order.ts";
import { start } from "./sdk/testing.ts";
import { subscription } from "./subscription.ts";

const DAY = 86_400;
const lines = [{ sku: "rope", quantity: 2 }];

test("an approved order is shipped", async () => {
  const run = await start(order, { lines }, { mocks: { "shop.charge": () => ({ id: "pay-1" }) } });
  await run.send("com.example.approved", { by: "ops" });
  await run.finish();
  assert.deepEqual(run.output, { payment: "pay-1", approvedBy: "ops", parcels: ["2 × rope"] });
  assert.deepEqual(run.inputsOf("shop.charge"), [{ cents: 2400 }]);
});

test("the stock of a cancelled order is released", async () => {
  const run = await start(order, { lines });
  await run.cancel();
  assert.equal(run.status, "cancelled");
  assert.deepEqual(run.inputsOf("shop.release"), [{ lines, cents: 2400 }]);
});

test("a debtor cannot change plans, and lapses", async () => {
  const run = await start(subscription, { customer: "ada", plan: "basic" });
  await run.send("invoice.payment_failed");
  await run.advance(4 * DAY);
  assert.deepEqual(run.queries.state, { status: "past-due", plan: "basic", reminders: 2 });
  assert.equal((await run.ask("com.example.plan.change", { plan: "pro" })).problem.status, 409);
  await run.finish();
  assert.deepEqual([run.labels.status, run.elapsed], ["lapsed", 9 * DAY]);
});
