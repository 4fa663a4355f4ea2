/** What `fetch` gives. It holds the body itself, since the engine's class would copy it twice and free it late. */

import { free } from "./bytes.ts";
import { type Chunks, copiesFrom, streamOf } from "./fetched-body.ts";
import { parse } from "./json.ts";
import { asFetchError, unexpectedReply } from "./replies.ts";
import { STATUS_TEXTS } from "./status-texts.ts";
import { decode } from "./text.ts";
import { type Bytes, Whole } from "./wasi-bodies.ts";
import type { Reply } from "./wasi-http.ts";

const STATUSES_WITHOUT_BODY = [204, 205, 304];

export class FetchedResponse extends Response {
  readonly #sent: Request;
  readonly #reply: Reply<Chunks>;
  #stream: ReadableStream<Bytes> | undefined;
  #isUsed = false;

  constructor(sent: Request, reply: Reply<Chunks>) {
    const headers = reply.headers.map(([name, value]): [string, string] => [name, String.fromCharCode(...value)]);
    // The engine refuses some statuses that servers send, so `status` below has its own.
    super(null, { headers, status: Math.min(reply.status, 599), statusText: STATUS_TEXTS[reply.status] });
    this.#sent = sent;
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
    return (this.#stream ??= streamOf({ next: () => this.#use().next(), cancel: () => this.#use().cancel() }));
  }

  override async bytes(): Promise<Bytes> {
    this.#checkUnused();
    const body = this.#use();
    const whole = new Whole();
    try {
      for (let chunk = await body.next(); chunk; chunk = await body.next()) whole.add(chunk);
    } catch (thrown) {
      body.cancel();
      throw asFetchError(thrown, this.#sent);
    }
    return whole.take();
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
    const [own, other] = streamOf(this.#reply.body).tee();
    this.#reply.body = copiesFrom(own);
    return new FetchedResponse(this.#sent, { ...this.#reply, body: copiesFrom(other) });
  }

  #use(): Chunks {
    this.#isUsed = true;
    return this.#reply.body;
  }

  #checkUnused(): void {
    if (this.#isUsed || this.#stream?.locked) throw new TypeError("the body of the response has been read already");
  }
}
