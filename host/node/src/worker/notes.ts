/** The progress and log lines of one call that are still to be reported. */

import { stringify } from "../json/stringify.js";
import type { Level } from "../logger.js";
import { shortened } from "./problems.js";

const PROGRESS_BYTES = 1 << 20;
/** Each report of progress costs the host a save. */
const PROGRESS_EVERY_MS = 1000;
const LONGEST_LINE = 16_000;
/** Bounds the memory of a call that logs faster than reports leave. */
const LONGEST_LOG = 1 << 20;

export class Notes {
  readonly #announce: () => void;
  #progress: string | undefined;
  #isProgressDue = false;
  #rest: NodeJS.Timeout | undefined;
  #lines: string[] = [];
  #logLength = 0;
  #linesDropped = 0;

  constructor(announce: () => void) {
    this.#announce = announce;
  }

  /** It is written at once, since the activity may go on to change the object. */
  setProgress(progress: unknown): void {
    if (progress === undefined) return;
    const text = stringify(progress);
    const bytes = Buffer.byteLength(text);
    if (bytes > PROGRESS_BYTES) throw new RangeError(`the progress is ${bytes} bytes; the limit is ${PROGRESS_BYTES}`);
    this.#progress = text;
    if (!this.#rest) this.#offerProgress();
  }

  addLine(level: Level, message: string): void {
    if (this.#logLength >= LONGEST_LOG) {
      this.#linesDropped += 1;
      return;
    }
    const line = stringify({ level, message: shortened(message, LONGEST_LINE) });
    this.#lines.push(line);
    this.#logLength += line.length;
    this.#announce();
  }

  /** At a call's end, the newest progress goes with the last report, or is of no more use. */
  close(progress: "keep" | "drop"): void {
    clearTimeout(this.#rest);
    this.#isProgressDue = progress === "keep" && this.#progress !== undefined;
  }

  /** Members of a call's report, each with a comma before it. */
  take(): string {
    let members = "";
    if (this.#isProgressDue) {
      members += `,"progress":${this.#progress}`;
      this.#progress = undefined;
      this.#isProgressDue = false;
    }
    if (this.#linesDropped > 0) {
      const message = `${this.#linesDropped} log lines were left out, since they came too fast`;
      this.#lines.push(stringify({ level: "warn", message }));
      this.#linesDropped = 0;
    }
    if (this.#lines.length > 0) {
      members += `,"log":[${this.#lines.join(",")}]`;
      this.#lines = [];
      this.#logLength = 0;
    }
    return members;
  }

  #offerProgress(): void {
    this.#rest = undefined;
    if (this.#progress === undefined) return;
    this.#isProgressDue = true;
    this.#rest = setTimeout(() => this.#offerProgress(), PROGRESS_EVERY_MS).unref();
    this.#announce();
  }
}
