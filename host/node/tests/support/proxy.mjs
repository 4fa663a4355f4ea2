// A proxy before a test's own host, which can lose answers and answer in the host's place.

import { once } from "node:events";
import { createServer, request } from "node:http";

/** `decide(request)` gives a status to answer with, "lose" to drop the host's answer, or nothing to pass it on. */
export async function proxyTo(target, decide = () => undefined) {
  const server = createServer((incoming, response) => {
    const decision = decide(incoming);
    if (typeof decision === "number") {
      incoming.resume().on("end", () => response.writeHead(decision).end("<h1>No</h1>"));
      return;
    }
    const { method, headers } = incoming;
    const outgoing = request(target, { path: incoming.url, method, headers, agent: false }, (answer) => {
      answer.on("error", () => response.destroy());
      if (decision === "lose") response.destroy();
      else answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    outgoing.on("error", () => response.destroy());
    response.on("close", () => outgoing.destroy());
    incoming.pipe(outgoing);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    breakConnections: () => server.closeAllConnections(),
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

/** Decides so for the first requests that `fits`, in turn. */
export function inTurn(decisions, fits = () => true) {
  return (incoming) => (fits(incoming) ? decisions.shift() : undefined);
}
