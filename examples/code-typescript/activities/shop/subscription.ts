/** A subscription, until it is cancelled. A failed payment brings three reminders, and then it lapses. */

import { flow } from "./sdk/index.ts";

const DAY = 86_400;
const PLANS = ["basic", "pro"];
const REMINDERS = 3;

interface State {
  status: "active" | "past-due" | "lapsed" | "cancelled";
  plan: string;
  reminders: number;
}

export const subscriptionSchema = {
  type: "object",
  required: ["customer", "plan"],
  properties: { customer: { type: "string" }, plan: { enum: PLANS } },
};

export async function subscription({ customer, plan }: { customer: string; plan: string }): Promise<State> {
  const state: State = { status: "active", plan, reminders: 0 };
  flow.label("customer", customer);
  flow.query("state", () => state);
  setStatus(state, "active");
  await flow.race([() => collect(state), () => changePlans(state), () => awaitDeletion(state)]);
  return state;
}

function setStatus(state: State, status: State["status"]): void {
  state.status = status;
  flow.label("status", status);
}

async function collect(state: State): Promise<void> {
  while (state.status === "active") {
    await waitFor("invoice.payment_failed", "invoice.paid");
    setStatus(state, "past-due");
    await flow.race([() => awaitPayment(state), () => remind(state)]);
  }
}

/** Takes the events of the other type too, so that none is left in the inbox to be mistaken for news later. */
async function waitFor(wanted: string, other: string): Promise<void> {
  for (;;) {
    const event = await Promise.race([flow.listen(wanted), flow.listen(other)]);
    if (event.type === wanted) return;
  }
}

async function awaitPayment(state: State): Promise<void> {
  await waitFor("invoice.paid", "invoice.payment_failed");
  state.reminders = 0;
  setStatus(state, "active");
}

async function remind(state: State): Promise<void> {
  while (state.reminders < REMINDERS) {
    // Whatever sends mail listens for this event.
    await flow.emit("com.example.payment.reminder", { number: ++state.reminders }, { subject: flow.id });
    await flow.sleep(3 * DAY);
  }
  setStatus(state, "lapsed");
}

async function changePlans(state: State): Promise<never> {
  for (;;) {
    const request = await flow.listen<{ plan?: string } | null>("com.example.plan.change");
    const plan = request.data?.plan ?? "";
    if (!PLANS.includes(plan)) {
      await request.refuse("The plans are basic and pro.");
    } else if (state.status !== "active") {
      await request.refuse("Pay the open invoice first.", { status: 409 });
    } else {
      const was = state.plan;
      state.plan = plan;
      await request.reply({ plan, was });
    }
  }
}

async function awaitDeletion(state: State): Promise<void> {
  await flow.listen("customer.subscription.deleted");
  setStatus(state, "cancelled");
}
