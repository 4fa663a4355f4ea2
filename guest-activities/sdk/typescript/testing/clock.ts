/** Virtual time. */

export class Clock {
  /** Seconds since the start. */
  elapsed = 0;
  readonly #startMs: number;
  readonly #alarms = new Set<{ at: number; ring: () => void }>();

  constructor(start: Date) {
    this.#startMs = start.getTime();
  }

  get nowMs(): number {
    return this.#startMs + Math.round(this.elapsed * 1000);
  }

  /** Returns a function that takes the alarm back. */
  after(seconds: number, ring: () => void): () => void {
    const alarm = { at: this.elapsed + seconds, ring };
    this.#alarms.add(alarm);
    return () => this.#alarms.delete(alarm);
  }

  /** Goes on to the next alarm that is due by then, and returns whether there was one. */
  ringNext(latest: number): boolean {
    const [next] = Array.from(this.#alarms).sort((one, other) => one.at - other.at);
    if (!next || next.at > latest) return false;
    this.#alarms.delete(next);
    this.elapsed = next.at;
    next.ring();
    return true;
  }

  /** Has `Date` and `performance.now` tell this clock's time while the work runs. */
  async during<T>(work: () => Promise<T>): Promise<T> {
    const RealDate = Date;
    const now = () => this.nowMs;
    globalThis.Date = new Proxy(RealDate, {
      apply: () => new RealDate(now()).toString(),
      construct: (date, values, kind) => Reflect.construct(date, values.length > 0 ? values : [now()], kind) as object,
      get: (date, name): unknown => (name === "now" ? now : Reflect.get(date, name)),
    });
    performance.now = () => this.elapsed * 1000;
    try {
      return await work();
    } finally {
      globalThis.Date = RealDate;
      Reflect.deleteProperty(performance, "now");
    }
  }
}
