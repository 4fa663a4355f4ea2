/** An application's activities, and the two ways to offer them. */

import type { Activity, ActivityFunction, ActivityOptions, Schema } from "./activity.js";
import { Host, type HostOptions } from "./embedded/host.js";
import type { TlsOptions } from "./http/endpoint.js";
import { authorization, header, Hosts, type Urls } from "./http/hosts.js";
import { standardError } from "./logger.js";
import { checkOptions } from "./options.js";
import { Link } from "./worker/link.js";
import { stopOnAbort, stopOnSignals } from "./worker/signals.js";
import { Worker, type WorkerOptions } from "./worker/worker.js";

const DEFAULT_SILENCE_MS = 10_000;

export interface WorkOptions extends WorkerOptions {
  /** The tenant that the operator's token is to work in. */
  tenant?: string;
  tls?: TlsOptions;
  /** The host takes the worker for dead if its event loop stalls for this long: 10 s by default, and up to 10 minutes. */
  silenceMs?: number;
  /** Stops it, in place of SIGTERM and SIGINT, which are then left to the application. */
  signal?: AbortSignal;
}

export class App {
  readonly #activities = new Map<string, Activity>();
  /** The hosts and workers that offer them now. */
  readonly #users = new Set<object>();

  /** Adds an activity under its function's name, and returns the function. */
  activity<Run extends ActivityFunction>(run: Run): Run;
  /** Adds an activity whose input a schema checks and converts. */
  activity<Input, Run extends ActivityFunction<Input>>(
    options: ActivityOptions<Input> & { input: Schema<Input> },
    run: Run & ActivityFunction<Input>,
  ): Run;
  /** Adds an activity under a name, or with options. */
  activity<Run extends ActivityFunction>(options: string | (ActivityOptions & { input?: undefined }), run: Run): Run;
  activity(first: ActivityFunction | string | ActivityOptions, second?: ActivityFunction): ActivityFunction {
    if (typeof first === "function" && second === undefined) return this.#add({}, first);
    if (typeof first === "function" || typeof second !== "function") {
      throw new TypeError("write activity(run), activity(name, run) or activity(options, run)");
    }
    return this.#add(typeof first === "string" ? { name: first } : first, second);
  }

  /** Runs a host as a child process and works for it. Rejects with a `HostError` if it refuses to start. */
  async host(options: HostOptions = {}): Promise<Host> {
    const release = this.#use();
    try {
      return await Host.open(this.#activities, options, release);
    } catch (refusal) {
      release();
      throw refusal;
    }
  }

  /** Works for a host until SIGTERM or SIGINT, and resolves once it has stopped. Rejects if a host refuses it. */
  async work(url: Urls, token: string | undefined, options: WorkOptions = {}): Promise<void> {
    checkOptions(options, ["tenant", "tls", "silenceMs", "signal", "capacity", "graceMs", "name", "logger"]);
    if (this.#activities.size === 0) throw new TypeError("the app has no activities to offer");
    const { tenant, tls, signal, silenceMs = DEFAULT_SILENCE_MS, logger = standardError } = options;
    if (signal?.aborted) return;
    const link = new Link(Hosts.at(url, tls), [...authorization(token), ...header("windlass-tenant", tenant)]);
    const worker = new Worker(this.#activities, link, { ...options, silenceMs, logger });

    const stop = () => worker.stop();
    const stopListening = signal ? stopOnAbort(signal, stop) : stopOnSignals(stop);
    const release = this.#use();
    try {
      await worker.run();
    } finally {
      stopListening();
      release();
    }
  }

  #add(options: ActivityOptions, run: ActivityFunction): ActivityFunction {
    checkOptions(options, ["name", "input", "timeout", "concurrency", "rate", "breaker"]);
    const { name = run.name, input, ...limits } = options;
    if (typeof name !== "string" || !name) throw new TypeError("this activity has no name; write activity(name, run)");
    if (this.#activities.has(name)) throw new TypeError(`there is already an activity \`${name}\``);
    if (this.#users.size > 0) throw new TypeError(`add the activity \`${name}\` before host() or work()`);
    if (input !== undefined && typeof input?.["~standard"]?.validate !== "function") {
      throw new TypeError(`the \`input\` of \`${name}\` is no Standard Schema, such as zod makes from 3.24 on`);
    }
    this.#activities.set(name, { run: run as ActivityFunction<unknown>, input, limits });
    return run;
  }

  /** Returns a function that ends the use. */
  #use(): () => void {
    const user = {};
    this.#users.add(user);
    return () => this.#users.delete(user);
  }
}
