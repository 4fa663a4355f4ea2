/** The parts of the Streams standard that the engine lacks. The build puts this module first, for libraries. */

type Bytes = Uint8Array<ArrayBuffer>;

class DecoderStream {
  readonly encoding: string;
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  readonly readable: ReadableStream<string>;
  readonly writable: WritableStream<BufferSource>;

  constructor(label?: string, options?: TextDecoderOptions) {
    const decoder = new TextDecoder(label, options);
    const pass = (text: string, output: TransformStreamDefaultController<string>) => {
      if (text) output.enqueue(text);
    };
    const { readable, writable } = new TransformStream<BufferSource, string>({
      transform: (bytes, output) => pass(decoder.decode(bytes, { stream: true }), output),
      flush: (output) => pass(decoder.decode(), output),
    });
    this.encoding = decoder.encoding;
    this.fatal = decoder.fatal;
    this.ignoreBOM = decoder.ignoreBOM;
    this.readable = readable;
    this.writable = writable;
  }
}

class EncoderStream {
  readonly encoding = "utf-8";
  readonly readable: ReadableStream<Bytes>;
  readonly writable: WritableStream<string>;

  constructor() {
    // A chunk may end in the middle of a surrogate pair.
    let half = "";
    const pass = (text: string, output: TransformStreamDefaultController<Bytes>) => {
      if (text) output.enqueue(new TextEncoder().encode(text));
    };
    const { readable, writable } = new TransformStream<string, Bytes>({
      transform(chunk, output) {
        const text = half + String(chunk);
        half = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
        pass(text.slice(0, text.length - half.length), output);
      },
      flush: (output) => pass(half, output),
    });
    this.readable = readable;
    this.writable = writable;
  }
}

function values<T>(this: ReadableStream<T>, { preventCancel = false } = {}): AsyncIterableIterator<T> {
  let reader: ReadableStreamDefaultReader<T> | undefined = this.getReader();
  const release = () => {
    reader?.releaseLock();
    reader = undefined;
  };
  return {
    async next() {
      const result = await reader?.read().catch((thrown: unknown) => {
        release();
        throw thrown;
      });
      if (result && !result.done) return result;
      release();
      return { done: true, value: undefined };
    },
    async return(value?: unknown) {
      const cancelled = preventCancel ? undefined : reader?.cancel(value);
      release();
      await cancelled;
      return { done: true, value };
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

function from<T>(items: AsyncIterable<T> | Iterable<T>): ReadableStream<T> {
  const iterator = Symbol.asyncIterator in Object(items)
    ? (items as AsyncIterable<T>)[Symbol.asyncIterator]()
    : (items as Iterable<T>)[Symbol.iterator]();
  const source: UnderlyingDefaultSource<T> = {
    async pull(output) {
      const next = await iterator.next();
      if (next.done) output.close();
      else output.enqueue(await next.value);
    },
    cancel: async (reason) => void (await iterator.return?.(reason)),
  };
  return new ReadableStream(source, { highWaterMark: 0 });
}

/** Node, which runs native tests, has them all. */
function supply(owner: object, name: PropertyKey, value: unknown): void {
  if (!(name in owner)) Object.defineProperty(owner, name, { value, writable: true, configurable: true });
}

supply(globalThis, "TextDecoderStream", DecoderStream);
supply(globalThis, "TextEncoderStream", EncoderStream);
supply(ReadableStream.prototype, "values", values);
supply(ReadableStream.prototype, Symbol.asyncIterator, values);
supply(ReadableStream, "from", from);

export {};
