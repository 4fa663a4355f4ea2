/** Offers activities to a host, as `docs/worker-protocol.md` describes. */

import { hostname } from "node:os";

import type { Activity } from "../activity.js";
import type { Answer } from "../http/answer.js";
import { NoAnswer, Silence } from "../http/endpoint.js";
import { duration } from "../http/route.js";
import { parse } from "../json/parse.js";
import { stringify } from "../json/stringify.js";
import type { Logger } from "../logger.js";
import { Alarm, Backoff, pause } from "../waiting.js";
import type { Assignment } from "./call.js";
import { Calls } from "./calls.js";
import type { Link } from "./link.js";
import { Reporter } from "./reporter.js";

const DEFAULT_CAPACITY = 256;
const DEFAULT_GRACE_MS = 10_000;
/** What an activity gets to clean up in, and to give its last progress, once the grace is over. */
const UNWIND_MS = 1000;
const LAST_REPORT_MS = 5000;
const LOOK_EVERY_MS = 5;
/** A connection that ends sooner counts as a failure, so that a host that drops each one is not hammered. */
const STEADY_MS = 1000;
const FINAL = [400, 401, 403];

/** For any worker, also that of an embedded host. */
export interface WorkerOptions {
  /** How many calls it takes at once. By default, 256. */
  capacity?: number;
  /** How long calls may go on when it stops, before they are aborted and given back. By default, 10 s. */
  graceMs?: number;
  /** What `windlass hosts` calls it. By default, the machine's name and the process id. */
  name?: string;
  /** By default, lines go to standard error. */
  logger?: Logger;
}

/** @internal */
export interface WorkerSettings extends WorkerOptions {
  logger: Logger;
  silenceMs: number;
}

interface Orders {
  host?: string;
  calls?: Assignment[];
  cancel?: number[];
}

/** @internal */
export class Worker {
  readonly #link: Link;
  readonly #settings: WorkerSettings;
  readonly #names: string[];
  readonly #calls: Calls;
  readonly #reporter: Reporter;
  readonly #retry = new Alarm();
  #isConnected = false;
  #hasComplained = false;
  #stopping: Promise<void> | undefined;

  constructor(activities: ReadonlyMap<string, Activity>, link: Link, settings: WorkerSettings) {
    this.#link = link;
    this.#settings = settings;
    this.#names = [...activities.keys()];
    this.#calls = new Calls(activities, (call) => this.#reporter.note(call));
    this.#reporter = new Reporter(link, this.#calls, settings.silenceMs, settings.logger);
  }

  /** Resolves once it has stopped, and rejects if a host refuses it. */
  async run(onConnected?: () => void): Promise<void> {
    try {
      await Promise.all([this.#stayConnected(onConnected), this.#reporter.run()]);
    } finally {
      this.#close();
    }
  }

  /** Takes no more calls, lets those that it has end within the grace, and gives the rest back. */
  stop(): Promise<void> {
    return (this.#stopping ??= this.#leave());
  }

  async #leave(): Promise<void> {
    const calls = this.#calls;
    this.#reporter.leave();
    calls.close();
    await this.#until(() => calls.haveEnded, this.#settings.graceMs ?? DEFAULT_GRACE_MS);
    calls.stopAll("leaving");
    await this.#until(() => calls.haveEnded, UNWIND_MS);
    calls.giveAllBack();
    await this.#until(() => calls.isEmpty && (this.#reporter.hostKnowsItLeaves || !this.#isConnected), LAST_REPORT_MS);
    this.#close();
  }

  async #until(holds: () => boolean, longestMs: number): Promise<void> {
    const deadline = performance.now() + longestMs;
    while (!holds() && !this.#link.isClosed && performance.now() < deadline) await pause(LOOK_EVERY_MS);
  }

  #close(): void {
    this.#link.close();
    this.#calls.stopAll("refused");
    this.#reporter.wake();
    this.#retry.ring();
  }

  async #stayConnected(onConnected: (() => void) | undefined): Promise<void> {
    const backoff = new Backoff();
    while (!this.#link.isClosed) {
      const began = performance.now();
      const end = await this.#link.post("", this.#offer(), (line) => {
        this.#obey(parse(line) as Orders, onConnected);
      });
      const wasConnected = this.#isConnected;
      this.#isConnected = false;
      if (this.#link.isClosed) return;
      if (!(end instanceof NoAnswer) && FINAL.includes(end.status)) throw end.error();

      // After a mere break, the same host still has this worker's calls.
      const isSilent = end instanceof NoAnswer && end.cause instanceof Silence;
      if (wasConnected && performance.now() - began >= STEADY_MS) backoff.reset();
      if (!wasConnected || isSilent) {
        this.#complain(end);
        this.#link.moveOn();
      }
      await this.#retry.sleep(backoff.nextMs());
    }
  }

  #offer(): string {
    const { name = `${hostname()}:${process.pid}`, capacity = DEFAULT_CAPACITY, silenceMs } = this.#settings;
    const holding = this.#calls.numbers;
    return stringify({ name, activities: this.#names, capacity, silence: duration(silenceMs), holding });
  }

  #obey({ calls, cancel }: Orders, onConnected: (() => void) | undefined): void {
    if (!this.#isConnected) {
      this.#isConnected = true;
      if (this.#hasComplained)
        this.#settings.logger.info(`the worker is connected to ${this.#link.hosts.current.name}`);
      this.#hasComplained = false;
      this.#reporter.wake();
      onConnected?.();
    }
    if (calls) this.#calls.accept(calls);
    for (const call of cancel ?? []) this.#calls.cancel(call);
  }

  /** Once for each outage. */
  #complain(end: Answer | NoAnswer): void {
    if (this.#hasComplained) return;
    this.#hasComplained = true;
    const cause = end instanceof NoAnswer ? end : end.error();
    const host = this.#link.hosts.current.name;
    this.#settings.logger.warn(`the worker cannot reach ${host}, and keeps trying: ${cause.message}`);
  }
}
