/** What `fetch` gives. It holds the body itself, since the engine's class would copy it twice and free it late. */

import { free } from "./bytes.ts";
import { parse } from "./json.ts";
import { unexpectedReply } from "./replies.ts";
import { STATUS_TEXTS } from "./status-texts.ts";
import { decode } from "./text.ts";
import type { Reply } from "./wasi-http.ts";

const STATUSES_WITHOUT_BODY = [204, 205, 304];

type Bytes = Uint8Array<ArrayBuffer>;
type Sent = Pick<Request, "method" | "url">;

export class FetchedResponse extends Response {
  readonly #sent: Sent;
  readonly #reply: Reply;
  #stream: ReadableStream<Bytes> | undefined;
  #isUsed = false;

  constructor({ method, url }: Sent, reply: Reply) {
    const headers = reply.headers.map(([name, value]): [string, string] => [name, String.fromCharCode(...value)]);
    // The engine refuses some statuses that servers send, so `status` below has its own.
    super(null, { headers, status: Math.min(reply.status, 599), statusText: STATUS_TEXTS[reply.status] });
    this.#sent = { method, url };
    this.#reply = reply;
  }

  override get status(): number {
    return this.#reply.status;
  }

  override get url(): string {
    return this.#sent.url.split("#")[0];
  }

  override get bodyUsed(): boolean {
    return this.#isUsed;
  }

  override get body(): ReadableStream<Bytes> | null {
    if (STATUSES_WITHOUT_BODY.includes(this.status)) return null;
    const source: UnderlyingDefaultSource<Bytes> = {
      pull: (controller) => {
        const bytes = this.#take();
        if (bytes.length > 0) controller.enqueue(bytes);
        controller.close();
      },
      cancel: () => {
        if (!this.#isUsed) free(this.#take());
      },
    };
    return (this.#stream ??= new ReadableStream(source, { highWaterMark: 0 }));
  }

  override async bytes(): Promise<Bytes> {
    return Promise.resolve(this.#take());
  }

  override async arrayBuffer(): Promise<ArrayBuffer> {
    return (await this.bytes()).buffer;
  }

  override async blob(): Promise<Blob> {
    return new Blob([await this.bytes()], { type: this.headers.get("content-type") ?? "" });
  }

  override async formData(): Promise<FormData> {
    return new Response(await this.bytes(), { headers: this.headers }).formData();
  }

  override async text(): Promise<string> {
    const bytes = await this.bytes();
    const { text } = decode(bytes, this.headers.get("content-type"));
    free(bytes);
    return text;
  }

  override async json(): Promise<unknown> {
    const text = await this.text();
    try {
      return parse(text);
    } catch (cause) {
      const failure = unexpectedReply(this.#sent.method, this.url, this.status, cause);
      throw new SyntaxError(failure.message, { cause: failure });
    }
  }

  override clone(): Response {
    this.#checkUnused();
    return new FetchedResponse(this.#sent, { ...this.#reply, body: this.#reply.body.slice() });
  }

  #take(): Bytes {
    this.#checkUnused();
    this.#isUsed = true;
    return this.#reply.body;
  }

  #checkUnused(): void {
    if (this.#isUsed) throw new TypeError("the body of the response has been read already");
  }
}
