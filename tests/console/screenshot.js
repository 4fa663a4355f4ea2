// Takes the picture in the README: an order that has retried its payment, and waits for approval.

import { resolve } from "node:path";
import { consoleSuite, task } from "./support/browser.js";

consoleSuite(["order", "ship"])(
  "docs/console.png",
  async ({ page, server, open }) => {
    await server.start("order", "order-1042", "waiting", { sku: "rope", quantity: 2 });
    await open("instances/order-1042");
    await task(page, "answer, waiting").waitFor();
    await page.getByRole("button", { name: "charge attempt 2" }).click();
    await page.mouse.move(0, 0);
    await page.screenshot({ path: resolve(import.meta.dirname, "../../docs/console.png") });
  },
  { viewport: { width: 1320, height: 980 }, deviceScaleFactor: 1.25, reducedMotion: "reduce" },
);
