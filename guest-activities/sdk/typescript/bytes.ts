/** Bodies. */

import { Failure } from "./failure.ts";

/** Text as UTF-8, and any buffer or view as its bytes. Anything else is undefined. */
export function bytesOf(content: unknown): Uint8Array | undefined {
  if (typeof content === "string") return new TextEncoder().encode(content);
  if (content instanceof ArrayBuffer) return new Uint8Array(content);
  if (ArrayBuffer.isView(content)) return new Uint8Array(content.buffer, content.byteOffset, content.byteLength);
  return undefined;
}

export function chunkBytes(chunk: unknown): Uint8Array {
  const bytes = bytesOf(chunk);
  if (!bytes) throw Failure.validation("each chunk of a body must be text or bytes");
  return bytes;
}

export function joined(chunks: Uint8Array[]): Uint8Array<ArrayBuffer> {
  const whole = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    whole.set(chunk, offset);
    offset += chunk.length;
  }
  return whole;
}

/**
 * Frees bytes now. Left to itself, the engine lets over 100 MiB of dead buffers gather, which is about all the memory
 * that a call has. It frees short-lived strings at once.
 */
export function free(bytes: Uint8Array): void {
  (bytes.buffer as ArrayBuffer).transfer(0);
}
