/** Tells the host what becomes of calls. One report is under way at a time, and the next gathers meanwhile. */

import { AccessError } from "../errors.js";
import type { Answer } from "../http/answer.js";
import { NoAnswer } from "../http/endpoint.js";
import { stringify } from "../json/stringify.js";
import type { Logger } from "../logger.js";
import { Alarm, Backoff } from "../waiting.js";
import { type Call, unusableOutput } from "./call.js";
import type { Calls } from "./calls.js";
import type { Link } from "./link.js";

/** A report takes no further call past this length. With the largest output on top, it still fits the host's limit. */
const FULL_LENGTH = 2 << 20;
const REPORTS_IN_A_SILENCE = 4;
/** The same body would be refused again, as by a proxy with a limit of its own. */
const UNACCEPTABLE = [400, 413];

interface Entry {
  call: number;
  text: string;
  isEnd: boolean;
}

export class Reporter {
  readonly #link: Link;
  readonly #calls: Calls;
  readonly #logger: Logger;
  readonly #everyMs: number;
  readonly #withNews = new Set<Call>();
  readonly #idle = new Alarm();
  readonly #retry = new Alarm();
  #isLeaving = false;
  #hostKnowsItLeaves = false;

  constructor(link: Link, calls: Calls, silenceMs: number, logger: Logger) {
    this.#link = link;
    this.#calls = calls;
    this.#logger = logger;
    this.#everyMs = silenceMs / REPORTS_IN_A_SILENCE;
  }

  get hostKnowsItLeaves(): boolean {
    return this.#hostKnowsItLeaves;
  }

  note(call: Call): void {
    this.#withNews.add(call);
    this.#idle.ring();
  }

  leave(): void {
    this.#isLeaving = true;
    this.#idle.ring();
  }

  /** For when the link has been made again, or closed. */
  wake(): void {
    this.#hostKnowsItLeaves = false;
    this.#idle.ring();
    this.#retry.ring();
  }

  /** Until the link is closed. Rejects if the token is refused. */
  async run(): Promise<void> {
    while (!this.#link.isClosed) {
      const hasNews = this.#withNews.size > 0 || (this.#isLeaving && !this.#hostKnowsItLeaves);
      if (!hasNews) await this.#idle.sleep(this.#everyMs);
      // This comes after all promises that are ready, so calls that end together are reported together.
      await new Promise((resolve) => process.nextTick(resolve));
      await this.#deliver(this.#gather());
    }
  }

  #gather(): Entry[] {
    const entries: Entry[] = [];
    let length = 0;
    for (const call of this.#withNews) {
      const text = call.takeNews();
      entries.push({ call: call.number, text, isEnd: call.hasEnded });
      this.#withNews.delete(call);
      length += text.length;
      if (length >= FULL_LENGTH) break;
    }
    return entries;
  }

  async #deliver(entries: Entry[]): Promise<void> {
    const calls = entries.map(({ text }) => text).join(",");
    const backoff = new Backoff();
    while (!this.#link.isClosed) {
      const isLeaving = this.#isLeaving;
      const answer = await this.#link.post("/reports", `{"calls":[${calls}]${isLeaving ? ',"leaving":true' : ""}}`);
      if (!(answer instanceof NoAnswer)) {
        const refused = refusedIn(answer);
        if (refused) {
          this.#hostKnowsItLeaves = isLeaving;
          return this.#settle(entries, refused);
        }
        const error = answer.error();
        if (error instanceof AccessError) throw error;
        if (UNACCEPTABLE.includes(answer.status) && entries.length > 0) return this.#deliverApart(entries, answer);
      }
      if (!this.#link.isClosed) await this.#retry.sleep(Math.min(backoff.nextMs(), this.#everyMs));
    }
  }

  #settle(entries: Entry[], refused: number[]): void {
    const lost = refused.filter((call) => this.#calls.forget(call)).length;
    for (const { call, isEnd } of entries) {
      if (isEnd) this.#calls.forget(call);
    }
    if (lost > 0) this.#logger.info(`the host refused the reports of calls that it no longer awaits here: ${lost}`);
  }

  /** Halves them until the cause is found, so that it fails only its own call. */
  async #deliverApart(entries: Entry[], refusal: Answer): Promise<void> {
    const [first, second] = entries;
    if (second) {
      const half = entries.length >> 1;
      await this.#deliver(entries.slice(0, half));
      return this.#deliver(entries.slice(half));
    }
    const detail = `a call's report was not accepted: ${refusal.error().message}`;
    this.#logger.warn(detail);
    if (!first?.isEnd) return;
    const text = stringify({ call: first.call, error: unusableOutput(detail) });
    if (text === first.text) throw refusal.error();
    return this.#deliver([{ ...first, text }]);
  }
}

/** Nothing unless the host has taken the report. A proxy may answer 200 with a page of its own. */
function refusedIn(answer: Answer): number[] | undefined {
  try {
    return answer.json<{ refused?: number[] }>().refused;
  } catch {
    return undefined;
  }
}
