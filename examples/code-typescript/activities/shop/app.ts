import { charge, release, reserve } from "./back-office.ts";
import { order, orderSchema, ship } from "./order.ts";
import { activities, workflows } from "./sdk/index.ts";
import { subscription, subscriptionSchema } from "./subscription.ts";

export const activity = activities({ reserve, release, charge });

export const workflow = workflows({
  order: { run: order, description: "Take payment for an order, and ship it", inputSchema: orderSchema },
  ship,
  subscription: {
    run: subscription,
    description: "Keep a subscription",
    inputSchema: subscriptionSchema,
    // A customer's next subscription begins when this one has ended.
    queue: { key: "${ .customer }" },
  },
});
