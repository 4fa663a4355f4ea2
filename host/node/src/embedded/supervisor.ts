/** Keeps a `windlass host` running. */

import { messageOf } from "../errors.js";
import { Alarm, Backoff } from "../waiting.js";
import { Child, type Launch } from "./child.js";

/** A child that ends sooner is started again only after a pause. */
const STEADY_MS = 10_000;
/** Whatever was refused must be mended first, and each try costs a check of all files. */
const AFTER_A_REFUSAL_MS = 2000;

export class Supervisor {
  readonly #launch: Launch;
  readonly #alarm = new Alarm();
  #child: Child;
  #socket: string;
  #isStopped = false;

  private constructor(launch: Launch, child: Child, socket: string) {
    this.#launch = launch;
    this.#child = child;
    this.#socket = socket;
    void this.#watch();
  }

  /** Only the first start can fail. Later ones are logged, and tried again. */
  static async start(launch: Launch): Promise<Supervisor> {
    const child = new Child(launch);
    try {
      return new Supervisor(launch, child, await child.socket);
    } catch (refusal) {
      await child.stop();
      throw refusal;
    }
  }

  get socket(): string {
    return this.#socket;
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#alarm.ring();
    await this.#child.stop();
  }

  async #watch(): Promise<void> {
    const backoff = new Backoff();
    while (!this.#isStopped) {
      const began = performance.now();
      const how = await this.#child.ended;
      if (this.#isStopped) return;
      this.#launch.logger.warn(`the embedded host ${how}, and is started again`);
      if (performance.now() - began >= STEADY_MS) backoff.reset();
      await this.#alarm.sleep(backoff.nextMs());
      await this.#startAgain();
    }
  }

  async #startAgain(): Promise<void> {
    while (!this.#isStopped) {
      try {
        this.#child = new Child(this.#launch);
        this.#socket = await this.#child.socket;
        return;
      } catch (refusal) {
        if (this.#isStopped) return;
        this.#launch.logger.error(`the embedded host has not started: ${messageOf(refusal)}`);
        await this.#alarm.sleep(AFTER_A_REFUSAL_MS);
      }
    }
  }
}
