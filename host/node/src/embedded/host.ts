/** A host as a child of the application, with a worker and a client for it. */

import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

import type { Activity } from "../activity.js";
import { Api, Connection } from "../client/api.js";
import { Client } from "../client/client.js";
import { messageOf } from "../errors.js";
import { Endpoint } from "../http/endpoint.js";
import { Hosts } from "../http/hosts.js";
import { stringify } from "../json/stringify.js";
import { standardError } from "../logger.js";
import { checkOptions } from "../options.js";
import { Link } from "../worker/link.js";
import { Worker, type WorkerOptions } from "../worker/worker.js";
import { findBinary } from "./binary.js";
import { Supervisor } from "./supervisor.js";

/** The most that the host allows. The socket tells it when the application dies, so an activity may block for long. */
const SILENCE_MS = 600_000;
/** A host that was killed may have a large store to recover. */
const RETRY_FOR_MS = 120_000;

/** Text is relative to `cwd`. */
export type Path = string | URL;

export interface HostOptions extends WorkerOptions {
  /** A sled folder or a PostgreSQL URL, in place of the settings' own. */
  store?: Path;
  /** Files or folders, in place of the project's own. */
  workflows?: readonly Path[];
  /** Components with no grants, by name. */
  components?: Record<string, Path>;
  /** The settings. By default `windlass.toml`, if there is one. */
  config?: Path;
  /** Serves the API and the console at this address too, as `windlass serve` does. */
  listen?: string | number;
  /** The host's working folder. By default, the application's. */
  cwd?: Path;
  /** How long the client makes a request again while the host is down or busy. By default, 2 minutes. */
  retryForMs?: number;
}

/** The client of an embedded host, with the operator's rights. It keeps the process alive until it is closed. */
export class Host extends Client {
  readonly #supervisor: Supervisor;
  readonly #onClosed: () => void;
  #worker: Worker | undefined;
  #closing: Promise<void> | undefined;

  private constructor(supervisor: Supervisor, retryForMs: number, onClosed: () => void) {
    const connection = new Connection(hostsOf(supervisor), [], retryForMs);
    connection.isProven = true;
    super(new Api(connection, undefined));
    this.#supervisor = supervisor;
    this.#onClosed = onClosed;
  }

  /** @internal */
  static async open(
    activities: ReadonlyMap<string, Activity>,
    options: HostOptions,
    onClosed: () => void,
  ): Promise<Host> {
    const own = ["store", "workflows", "components", "config", "listen", "cwd", "retryForMs"] as const;
    checkOptions(options, [...own, "capacity", "graceMs", "name", "logger"]);
    const supervisor = await Supervisor.start({
      binary: findBinary(),
      cwd: resolve(textOf(options.cwd ?? ".")),
      settings: settingsOf(activities, options),
      logger: options.logger ?? standardError,
    });
    const host = new Host(supervisor, options.retryForMs ?? RETRY_FOR_MS, onClosed);
    try {
      if (activities.size > 0) await host.#work(activities, options);
    } catch (refusal) {
      await host.close();
      throw refusal;
    }
    return host;
  }

  /** The child's process id, which changes when it is started again. */
  get pid(): number | undefined {
    return this.#supervisor.pid;
  }

  /** Lets calls end within the grace, and then shuts the host down. Instances go on at its next start. */
  override close(): Promise<void> {
    return (this.#closing ??= this.#shutDown());
  }

  /** Activities may use the client until they have ended. */
  async #shutDown(): Promise<void> {
    await this.#worker?.stop();
    await super.close();
    await this.#supervisor.stop();
    this.#onClosed();
  }

  /** Resolves once the worker is connected. */
  #work(activities: ReadonlyMap<string, Activity>, options: HostOptions): Promise<void> {
    const { capacity, graceMs, name, logger = standardError } = options;
    const link = new Link(hostsOf(this.#supervisor), []);
    const worker = new Worker(activities, link, { capacity, graceMs, name, logger, silenceMs: SILENCE_MS });
    this.#worker = worker;
    return new Promise((resolve, reject) => {
      let hasConnected = false;
      const onConnected = () => {
        hasConnected = true;
        resolve();
      };
      worker.run(onConnected).catch((refusal: Error) => {
        if (hasConnected) logger.error(`the worker has stopped: ${messageOf(refusal)}`);
        else reject(refusal);
      });
    });
  }
}

function hostsOf(supervisor: Supervisor): Hosts {
  return new Hosts([Endpoint.onSocket(() => supervisor.socket)]);
}

function settingsOf(activities: ReadonlyMap<string, Activity>, options: HostOptions): string {
  const { store, workflows, components = {}, config, listen } = options;
  return stringify({
    activities: Object.fromEntries(Array.from(activities, ([name, { limits }]) => [name, limits])),
    store: store && textOf(store),
    workflows: workflows && [workflows].flat().map(textOf),
    components: Object.fromEntries(Object.entries(components).map(([name, file]) => [name, textOf(file)])),
    config: config && textOf(config),
    listen: listen?.toString(),
  });
}

function textOf(path: Path): string {
  if (!(path instanceof URL)) return path;
  return path.protocol === "file:" ? fileURLToPath(path) : path.href;
}
