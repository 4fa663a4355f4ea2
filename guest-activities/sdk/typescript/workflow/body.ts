/** One instance's code as it runs: news comes in, and commands go out. */

import { ambient } from "../ambient.ts";
import { parse, stringify, writeLike } from "../exact-json.ts";
import { describe, traceback } from "../thrown.ts";
import { whenIdle } from "../timers.ts";
import { Events } from "./events.ts";
import { interruptInnermost } from "./guards.ts";
import { Held } from "./held.ts";
import { MAIN, type News, type StepNews } from "./protocol.ts";
import { Queries } from "./queries.ts";
import type { Scope } from "./scope.ts";
import type { Step } from "./step.ts";
import { Stretch } from "./stretch.ts";
import { Timers } from "./timers.ts";
import { Unseen } from "./unseen.ts";

export type Code = (input: never) => unknown;

/** A block or a handler. */
interface Piece {
  run(input: unknown, attempt: number): unknown;
  isBlock?: boolean;
  /** The host ends it in time, even if its code waits for nothing. */
  hasTimeout?: boolean;
}

const STALLED = "the workflow waits for something that can never come: it has no step under way, and no timer";
const CLEANUP_CUT_SHORT = "a `finally` of cancelled code was waiting with no step under way, and goes no further";

export class Body {
  component = "";
  id = "";
  pastIsLong = false;
  /** Whether a round is under way. */
  isRunning = false;
  /** The promise of the round's commands, which only the host waits for. */
  answered: Promise<string> | undefined;
  lastNumber = 0;
  /** How many times code with a cleanup around it was entered. */
  lastGuard = 0;
  /** How many times the project's own code has put a promise where other code may reach it. */
  storedPromises = 0;
  readonly steps = new Map<number, Step>();
  readonly stretches = new Map<number, Stretch>();
  readonly pieces = new Map<number, Piece>();
  /** Scopes that end as soon as they are done with their steps. */
  readonly closing = new Set<Scope>();
  readonly events = new Events(this);
  readonly held = new Held();
  readonly queries = new Queries(this);
  readonly timers = new Timers();
  readonly unseen = new Unseen();
  readonly #workflows: Map<string, { run: Code }>;
  readonly #whenIdle: typeof whenIdle;
  #news: News[] = [];
  #heard = 0;
  #commands = "";
  #crash: object | undefined;
  #answer!: (commands: string) => void;

  constructor(workflows: Map<string, { run: Code }>, defer = whenIdle) {
    this.#workflows = workflows;
    this.#whenIdle = defer;
  }

  nextNumber(): number {
    return ++this.lastNumber;
  }

  say(command: object): void {
    this.sayText(stringify(command));
  }

  sayText(command: string): void {
    if (this.held.commands) this.held.commands.push({ text: command });
    else this.#commands = this.#commands ? `${this.#commands},${command}` : command;
  }

  crash(thrown: unknown): void {
    this.#crash ??= { do: "crash", detail: describe(thrown), traceback: traceback(thrown) };
  }

  round(news: string): Promise<string> {
    this.#news = parse(news) as News[];
    this.#heard = 0;
    this.#commands = "";
    this.isRunning = true;
    this.answered = new Promise((resolve) => (this.#answer = resolve));
    this.#takeTurn();
    return this.answered;
  }

  /** The code goes as far as it can after each piece of news, so it is of no account how news falls into rounds. */
  readonly #takeTurn = (): void => {
    ambient.scope = undefined;
    try {
      if (this.#wakeCode()) return void this.#whenIdle.call(undefined, this.#takeTurn);
      this.queries.refresh();
      if (!this.stretches.has(MAIN)) this.events.giveBack();
    } catch (thrown) {
      this.crash(thrown);
    }
    ambient.scope = undefined;
    this.isRunning = false;
    this.#answer(this.#crash ? stringify([this.#crash]) : `[${this.#commands}]`);
  };

  /** Returns whether there was anything left to do in this round. */
  #wakeCode(): boolean {
    this.events.wasJustTaken = false;
    if (this.held.commands && this.held.release((command) => this.sayText(command))) return true;
    const urgent = this.unseen.takeUrgent();
    if (urgent) this.#throwIn(urgent.scope.stretch, urgent.thrown);
    if (this.#crash) return false;
    if (this.events.deliver() || this.#endScopes()) return true;
    if (this.#heard === this.#news.length) return this.#endStall();
    this.#hear(this.#news[this.#heard++]);
    return true;
  }

  #hear(news: News): void {
    switch (news.is) {
      case "start":
        this.component = news.component;
        this.id = news.id;
        if (news.unread) this.events.inherit(news.unread);
        return this.#begin(MAIN, () => this.#runWorkflow(news.workflow, news.input));
      case "run":
        return this.#begin(news.stretch, () => this.#runPiece(news.stretch, news.input, news.attempt));
      case "cancel":
        this.stretches.get(news.stretch)?.resume();
        return this.stretches.get(news.stretch)?.cancel();
      case "long":
        this.pastIsLong = true;
        return;
      default:
        return this.#hearOfStep(news);
    }
  }

  #hearOfStep(news: StepNews): void {
    const step = this.steps.get(news.step);
    if (!step) return this.events.hearLate(news);
    ambient.scope = step.scope;
    step.hear(news);
    if (step.kind === "block") this.pieces.delete(step.number);
  }

  #begin(number: number, code: () => unknown): void {
    const stretch = new Stretch(this, number);
    this.stretches.set(number, stretch);
    stretch.resume();
    stretch.run(code);
  }

  async #runWorkflow(name: string, input: unknown): Promise<unknown> {
    const workflow = this.#workflows.get(name);
    if (!workflow) throw new TypeError(`this component has no workflow \`${name}\``);
    const output = await workflow.run(input as never);
    writeLike(input, output);
    return output;
  }

  /** A block may have been cancelled while the news of its attempt was on its way. Then it waits to hear of that. */
  #runPiece(number: number, input: unknown, attempt: number): unknown {
    const isUnwanted = this.#isDroppedBlock(number) || this.steps.get(number)?.interruption;
    return isUnwanted ? new Promise(() => {}) : (this.pieces.get(number) as Piece).run(input, attempt);
  }

  #throwIn(number: number, thrown: unknown): void {
    const stretch = this.stretches.get(number);
    if (stretch) stretch.settle({ thrown });
    else this.crash(thrown);
  }

  /** Ends the scopes that can, the innermost first. Returns early once that has woken code. */
  #endScopes(): boolean {
    while (this.closing.size > 0) {
      let innermost: Scope | undefined;
      for (const scope of this.closing) if (scope.depth > (innermost?.depth ?? -1) && scope.canEnd()) innermost = scope;
      if (!innermost) break;
      if (innermost.isCancelled) {
        if (interruptInnermost(innermost)) return true;
        if (innermost.cleanupsUnderWay > 0) console.warn(CLEANUP_CUT_SHORT);
      }
      this.closing.delete(innermost);
      innermost.end();
      if (innermost.parent) return true;
    }
    return false;
  }

  /** If no news can come, a failure that nothing has seen is the likely cause. Returns whether there was one. */
  #endStall(): boolean {
    if (this.stretches.size === 0 || this.#expectsNews()) return false;
    for (const stretch of this.stretches.values()) {
      const unseen = this.unseen.takeFailure(stretch.stretch);
      if (!unseen) continue;
      stretch.outcome = unseen;
      stretch.end();
      this.closing.delete(stretch);
      return true;
    }
    this.crash(STALLED);
    return false;
  }

  #expectsNews(): boolean {
    if (this.pieces.size === 0) return this.steps.size > 0;
    for (const { kind, number, interruption } of this.steps.values()) {
      if (kind !== "block" || !this.stretches.has(number)) return true;
      if (interruption || this.pieces.get(number)?.hasTimeout) return true;
    }
    // A block that nothing waits for any longer is about to be cancelled.
    return Array.from(this.stretches.keys()).some((number) => this.#isDroppedBlock(number));
  }

  #isDroppedBlock(number: number): boolean {
    return this.pieces.get(number)?.isBlock === true && !this.steps.has(number);
  }
}
