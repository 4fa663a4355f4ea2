/** An instance in a native test. */

import { activityNames } from "../activities.ts";
import { parse, stringify } from "../exact-json.ts";
import { Failure, type Problem } from "../failure.ts";
import { describe, failureWithin } from "../thrown.ts";
import { Body, type Code } from "../workflow/body.ts";
import { type CloudEvent, type Filter, matches } from "../workflow/events.ts";
import type { HttpReply } from "../workflow/flow.ts";
import { MAIN, type News } from "../workflow/protocol.ts";
import { workflowNames } from "../workflow/workflows.ts";
import type { Clock } from "./clock.ts";
import { asCall } from "./fake-host.ts";
import type { Mocks } from "./mocks.ts";
import type { Attempt, Ended, Ending, StepCommand, Stop } from "./tasks.ts";
import { CANCELLED, stopping, Tasks } from "./tasks.ts";

/** A step as it was asked for. Each attempt is one. */
export interface TakenStep {
  kind: string;
  /** The activity, event type or workflow. */
  name?: string;
  input: unknown;
  /** Seconds since the start. */
  at: number;
}

/** What a mock returns to answer after some time. */
export class Delayed {
  readonly seconds: number;
  readonly output: unknown;

  constructor(seconds: number, output: unknown) {
    this.seconds = seconds;
    this.output = output;
  }
}

/** What an instance shares with its children. */
export interface World {
  component: string;
  mocks: Mocks;
  clock: Clock;
  steps: TakenStep[];
  instances: Instance[];
  /** Work that takes no virtual time. */
  jobs: (() => unknown)[];
  answers: Map<string, { reply: unknown } | { problem: Problem }>;
}

type Command =
  | StepCommand
  | { do: "cancel"; step: number }
  | { do: "label" | "query"; name: string; value: unknown }
  | { do: "return" | "raise" | "stopped" | "restart"; stretch: number; output: unknown; error: Problem; input: unknown }
  | { do: "unread"; input: CloudEvent }
  | { do: "crash"; detail: string; traceback?: string };

export class Instance {
  status: "waiting" | "completed" | "faulted" | "cancelled" | "suspended" = "waiting";
  output: unknown;
  error: Problem | undefined;
  readonly labels: Record<string, unknown> = {};
  readonly queries: Record<string, unknown> = {};
  readonly id: string;
  stop!: Stop;
  readonly #world: World;
  /** The workflow's full name. */
  readonly #name: string;
  readonly #inbox: CloudEvent[] = [];
  readonly #listeners = new Map<Filter, Ended>();
  /** What the code gave back at its end. */
  readonly #unread: CloudEvent[] = [];
  #body!: Body;
  #tasks!: Tasks;

  constructor(world: World, workflow: Code, input: unknown, ended?: Ended) {
    this.#world = world;
    const name = workflowNames.get(workflow) ?? "main";
    this.#name = `${world.component}.${name.replaceAll("_", "-")}`;
    this.id = world.instances.length === 0 ? "test" : `test-${world.instances.length}`;
    world.instances.push(this);
    this.#start(workflow, input, ended);
  }

  #start(run: Code, input: unknown, ended: Ended | undefined): void {
    const { clock, component } = this.#world;
    const suspend = (error: Problem) => Object.assign(this, { status: "suspended", error });
    this.#body = new Body(new Map([["main", { run }]]));
    this.#tasks = new Tasks(clock, this.#perform.bind(this), suspend);
    const unread = this.#unread.splice(0);
    const news: News = { is: "start", component, workflow: "main", id: this.id, input, unread };
    this.stop = this.#tasks.run(MAIN, news, (ending) => {
      if ("restart" in ending) return this.#start(run, ending.restart, ended);
      Object.assign(this, ending);
      this.status = "output" in ending ? "completed" : "error" in ending ? "faulted" : "cancelled";
      ended?.(ending);
    });
  }

  receive(event: CloudEvent): void {
    this.#inbox.push(event);
    this.#deliver();
  }

  /** Takes back an event that no listener has taken, and returns whether it did. */
  withdraw(event: CloudEvent): boolean {
    return this.#inbox.includes(event) && this.#inbox.splice(this.#inbox.indexOf(event), 1).length > 0;
  }

  #deliver(): void {
    for (const [filter, ended] of this.#listeners) {
      const event = this.#inbox.find((each) => matches(each, filter));
      if (!event) continue;
      this.withdraw(event);
      this.#listeners.delete(filter);
      ended({ output: event });
    }
  }

  /** Hands the code its news, and returns whether there was any. */
  async takeRound(): Promise<boolean> {
    if (this.status !== "waiting" || this.#tasks.news.length === 0) return false;
    const news = stringify(this.#tasks.news.splice(0));
    const commands = parse(await this.#world.clock.during(() => this.#body.round(news))) as Command[];
    // First, since a restart may begin at once.
    for (const command of commands) if (command.do === "unread") this.#unread.push(command.input);
    for (const command of commands) this.#obey(command);
    return true;
  }

  #obey(command: Command): void {
    switch (command.do) {
      case "crash":
        throw new Error(`the workflow crashed: ${command.traceback ?? command.detail}`);
      case "label":
      case "query":
        this[command.do === "label" ? "labels" : "queries"][command.name] = command.value;
        return;
      case "unread":
        return;
      case "cancel":
        return this.#tasks.cancel(command.step);
      case "return":
        return this.#tasks.end(command.stretch, { output: command.output });
      case "raise":
        return this.#tasks.end(command.stretch, { error: command.error });
      case "stopped":
        return this.#tasks.end(command.stretch, { cancelled: true });
      case "restart":
        return this.#tasks.end(command.stretch, { restart: command.input });
      default:
        return this.#tasks.open(command);
    }
  }

  /** Begins one attempt. It never ends before this returns. */
  #perform(command: StepCommand, attempt: Attempt, ended: Ended): Stop {
    const { clock, steps, jobs } = this.#world;
    steps.push({ kind: command.do, name: command.name, input: command.input, at: clock.elapsed });
    let isStopped = false;
    let stop = stopping(() => (isStopped = true), ended);
    jobs.push(async () => {
      if (!isStopped) stop = (await this.#carryOut(command, attempt, ended)) ?? stop;
    });
    return (fate) => stop(fate);
  }

  async #carryOut(command: StepCommand, attempt: Attempt, ended: Ended): Promise<Stop | void> {
    const { clock, answers, mocks, steps } = this.#world;
    const { name = "", input, subject, where } = command;
    switch (command.do) {
      case "sleep":
        return this.#answer(new Delayed(input as number, null), ended);
      case "listen": {
        const filter = { type: name, subject, where };
        this.#listeners.set(filter, ended);
        this.#deliver();
        return stopping(() => this.#listeners.delete(filter), ended);
      }
      case "reply":
        answers.set(command.request?.id ?? "", command.refuses ? (input as { problem: Problem }) : { reply: input });
        return ended({ output: null });
      case "emit":
        return ended({ output: `event-${steps.length}` });
      case "callback": {
        const { milliseconds = 30 * 86_400_000 } = (input as { expires?: { milliseconds: number } }).expires ?? {};
        const expiresAt = new Date(clock.nowMs + milliseconds).toISOString();
        return ended({ output: { url: `https://windlass.example/callbacks/${command.step}`, expiresAt } });
      }
      case "call": {
        const activity = mocks.use(name) ?? this.#own(activityNames, name) ?? unmocked(name);
        const call = { workflow: this.#name, instance: this.id, task: `/do/0/${name}`, ...attempt };
        return this.#call((argument) => asCall(call, () => activity(argument)), input, ended);
      }
      case "http":
        return this.#call(mocks.use("http") ?? unmocked("http"), input, (ending) => ended(asReply(ending)));
      case "child":
        return this.#child(name, input, ended);
      case "spawn": {
        await this.#child(name, input, () => {});
        return ended({ output: `child-${command.step}` });
      }
      default:
        return ended({ output: null });
    }
  }

  #own(names: Map<Code, string>, fullName: string): Code | undefined {
    const code = ownCode(names, this.#world.component, fullName);
    if (code) this.#world.mocks.noteReal(fullName);
    return code;
  }

  async #child(name: string, input: unknown, ended: Ended): Promise<Stop | void> {
    const fullName = name.includes(".") ? name : `${this.#world.component}.${name}`;
    const mock = this.#world.mocks.use(fullName);
    if (mock) return this.#call(mock, input, ended);
    let fate: Ending = { error: CANCELLED };
    const workflow = this.#own(workflowNames, fullName) ?? unmocked(fullName);
    const child = new Instance(this.#world, workflow, input, (end) => ended("cancelled" in end ? fate : end));
    return (reason) => {
      fate = reason;
      child.stop({ cancelled: true });
    };
  }

  async #call(code: Code, input: unknown, ended: Ended): Promise<Stop | void> {
    let output: unknown;
    try {
      output = await code(parse(stringify(input)) as never);
    } catch (thrown) {
      // A Retry would hide an assertion that fails in a mock.
      if ((thrown as { code?: string } | undefined)?.code === "ERR_ASSERTION") throw thrown;
      return ended({ error: (failureWithin(thrown) ?? new Failure(describe(thrown))).problem });
    }
    return output instanceof Delayed ? this.#answer(output, ended) : ended({ output: output ?? null });
  }

  #answer({ seconds, output }: Delayed, ended: Ended): Stop {
    const takeBack = this.#world.clock.after(seconds, () => ended({ output: output ?? null }));
    return stopping(takeBack, ended);
  }
}

export function ownCode(names: Map<Code, string>, component: string, fullName: string): Code | undefined {
  const isNamed = (name: string) => [name, name.replaceAll("_", "-")].includes(fullName.split(".")[1]);
  if (!fullName.startsWith(`${component}.`)) return undefined;
  return Array.from(names).findLast(([, name]) => isNamed(name))?.[0];
}

function unmocked(name: string): never {
  throw new Error(`the workflow uses \`${name}\`, which has no mock`);
}

function asReply(ending: Ending): Ending {
  if (!("output" in ending)) return ending;
  const { status = 200, headers = {}, content = null } = (ending.output ?? {}) as Partial<HttpReply>;
  if (status >= 200 && status < 300) return { output: { statusCode: status, headers, content } };
  return { error: Failure.communication(status, `the server answered ${status}`).problem };
}
