/** Host functions, progress and streams. */

import { Failure, host, http, progress, wants } from "../../../sdk/typescript/index.ts";

wants.origin("https://probe.example", "to probe");

const CHUNK_BYTES = 64 * 1024;

interface Transfer {
  url: string;
  /** Whether `fetch` takes the place of `http`. */
  fetch?: boolean;
  bytes: number;
}

async function fetchedBody(url: string): Promise<ReadableStream<Uint8Array<ArrayBuffer>>> {
  const response = await fetch(url);
  if (!response.ok || !response.body) throw Failure.communication(response.status, await response.text());
  return response.body;
}

async function download(transfer: Transfer): Promise<{ bytes: number }> {
  let bytes = 0;
  if (transfer.fetch) {
    for await (const chunk of await fetchedBody(transfer.url)) bytes += chunk.length;
  } else {
    const reply = http.stream("GET", transfer.url).throwForStatus();
    const buffer = new Uint8Array(CHUNK_BYTES);
    for (let length = reply.read(buffer); length > 0; length = reply.read(buffer)) bytes += length;
  }
  return { bytes };
}

function* chunksOf(bytes: number): Generator<Uint8Array> {
  const chunk = new Uint8Array(CHUNK_BYTES).fill("x".charCodeAt(0));
  for (let left = bytes; left > 0; left -= CHUNK_BYTES) yield chunk.subarray(0, left);
}

async function upload(transfer: Transfer): Promise<{ status: number }> {
  const chunks = chunksOf(transfer.bytes);
  if (!transfer.fetch) return { status: http.post(transfer.url, { body: chunks }).status };
  const body = (ReadableStream as unknown as { from(chunks: unknown): ReadableStream }).from(chunks);
  return { status: (await fetch(transfer.url, { method: "POST", body })).status };
}

async function* fetchedLines(url: string): AsyncGenerator<string> {
  let begun = "";
  for await (const text of (await fetchedBody(url)).pipeThrough(new TextDecoderStream())) {
    const lines = (begun + text).split(/\r?\n/);
    begun = lines.pop() ?? "";
    yield* lines;
  }
  if (begun) yield begun;
}

async function relay({ url, fetch }: Transfer): Promise<number> {
  let count = 0;
  for await (const line of fetch ? fetchedLines(url) : http.stream("GET", url).throwForStatus().lines()) {
    progress(line);
    count++;
  }
  return count;
}

export const platform = {
  host: ({ name, input }: { name: string; input: unknown }) => host.call(name, input),
  progress: ({ values }: { values: unknown[] }) => values.forEach((value) => progress(value)),
  download,
  upload,
  relay,
};
