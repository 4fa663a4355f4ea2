/** Behaves as libraries do. It is loaded before the SDK. */

const takenFetch = globalThis.fetch;
const loadedAt = new Date();
let state = Math.floor(Math.random() * 2 ** 31);
const prefix = crypto.randomUUID();
const kinds = new Map<unknown, string>([[Date, "date"]]);

class ConnectionError extends Error {
  constructor(readonly detail: unknown) {
    super("Connection error.");
  }
}

export async function call(url: string, init: RequestInit): Promise<Response> {
  try {
    return await takenFetch(url, init);
  } catch (thrown) {
    throw thrown instanceof TypeError ? new ConnectionError(thrown) : thrown;
  }
}

export function draw(): unknown[] {
  state = (state * 48271) % (2 ** 31 - 1);
  return [state, prefix, loadedAt];
}

export function kindOf(value: object): string | undefined {
  return kinds.get(value.constructor);
}
