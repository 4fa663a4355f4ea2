/** Branches of a stretch whose promises the code has dropped, as `forEach(async …)` does. */

import { observe } from "./promises.ts";

export class Forgotten {
  /** Callbacks for the items of a list. Each is seen through to its end. */
  items = 0;
  /** Other calls. One may be a loop in the background, so it is seen through only until it sleeps or listens. */
  calls = 0;

  addItem(promise: Promise<unknown>): void {
    this.items++;
    const end = () => this.items--;
    void observe(promise, end, end);
  }

  addCall(promise: Promise<unknown>): void {
    this.calls++;
    const end = () => this.calls--;
    void observe(promise, end, end);
  }
}
