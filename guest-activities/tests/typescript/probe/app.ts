/** A component that uses the TypeScript SDK, for the system tests. The other languages' probes have these functions. */

import * as library from "./library.ts";
import { activities, Failure, http, log, sql, workflows } from "../../../sdk/typescript/index.ts";
import { platform } from "./platform.ts";
import { mirror, script } from "./script.ts";
import { chain, chance, long } from "./workflows.ts";

const HALF = "a\ud83db";
const PAGES = new Uint8Array(100_000);

interface Input {
  url: string;
  /** Whether a library's `fetch` takes the place of `http`. */
  fetch?: boolean;
  method?: string;
  body?: string;
  times: number;
  type: string;
  fields: unknown;
}

async function send({ url, fetch, method = "GET", body }: Input): Promise<Response | http.Response> {
  if (!fetch) return http.request(method, url, { body }).throwForStatus();
  const response = await library.call(url, { method, body });
  if (!response.ok) throw Failure.communication(response.status, await response.text());
  return response;
}

async function repeat(input: Input): Promise<number> {
  let successes = 0;
  for (let round = 0; round < input.times; round++) {
    try {
      await (await send(input)).text();
      successes++;
    } catch {
      // Only the successes count.
    }
  }
  return successes;
}

async function attach({ url, fetch }: Input): Promise<number> {
  const scan = { name: 'a"b.bin', contentType: "image/png", content: Uint8Array.of(0, 255, 13, 10) };
  if (!fetch) return http.post(url, { form: { note: "grüß" }, files: { scan } }).status;
  const body = new FormData();
  body.append("note", "grüß");
  body.append("scan", new File([scan.content], scan.name, { type: scan.contentType }));
  return (await library.call(url, { method: "POST", body })).status;
}

function halves(): object {
  log.info(HALF);
  console.log(HALF);
  return { [HALF]: HALF, stored: new sql.Database("shop").queryOne("SELECT $1 AS it", HALF).it };
}

async function together({ url, times }: Input): Promise<number> {
  const responses = await Promise.all(Array.from({ length: times }, () => fetch(url)));
  return responses.filter((response) => response.ok).length;
}

/** More requests than are sent at once, to a server that does not answer. */
async function abort({ url }: Input): Promise<string[]> {
  const controller = new AbortController();
  const nameOf = (request: Promise<Response>) => request.then(String, (thrown: Error) => thrown.name);
  const held = Array.from({ length: 10 }, () => nameOf(fetch(url, { signal: controller.signal })));
  const late = await nameOf(fetch(url, { signal: AbortSignal.timeout(50) }));
  controller.abort();
  return [late, ...new Set(await Promise.all(held))];
}

async function inspect({ url }: Input): Promise<object> {
  const response = await fetch(new Request(`${url}#top`, { method: "PUT", body: "ahoy", headers: { "x-note": "hi" } }));
  const { status, statusText, ok, headers } = response;
  const streamed = await new Response(response.clone().body).text();
  const blob = await response.blob();
  return { status, statusText, ok, url: response.url, note: headers.get("x-note"), streamed, size: blob.size };
}

async function recover({ url }: Input): Promise<void> {
  await fetch(url).catch(() => undefined);
  throw new Error("something else");
}

/** Whether it finds each of the traces that it then leaves. */
function traces(): boolean[] {
  const found = [PAGES.includes(1), "trace" in globalThis, "trace" in Date.prototype, "trace" in http.Response];
  PAGES[PAGES.length - 1] = 1;
  for (const holder of [globalThis, Date.prototype, http.Response]) {
    Object.assign(holder, { trace: new Uint8Array(100_000) });
  }
  return found;
}

export const activity = activities({
  echo: (document: object) => ({ ...document }),
  text: async (input: Input) => (await send(input)).text(),
  json: async (input: Input) => (await send(input)).json(),
  repeat,
  submit: ({ url, type, fields }: Input) => http.post(url, { json: fields, headers: { "Content-Type": type } }).status,
  attach,
  halves,
  "fail-half": () => Promise.reject(new Failure(HALF, { type: `urn:${HALF}` })),
  draw: () => ({ fresh: [...library.draw(), Math.random()], seeded: [library.kindOf(new Date())] }),
  traces,
  together,
  abort,
  inspect,
  recover,
  mirror,
  ...platform,
  // The top-level code runs in each call, which would load these packages too.
  mcp: async (input: Input) => (await import("./packages.ts")).packages.mcp(input),
  openai: async (input: Input) => (await import("./packages.ts")).packages.openai(input),
});

export const workflow = workflows({ script, chance, long, chain });
