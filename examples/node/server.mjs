// A web application with an embedded host. Stop or kill it at any point, and its articles go on at the next start.
//
//   make -C ../../host/node tools build && npm install
//   WINDLASS_BIN=../../target/debug/windlass npm start
//   curl -X PUT localhost:3000/articles/tides -d '{"text": "The tide comes in twice a day."}'
//   curl -X POST localhost:3000/articles/tides/approval
//   curl localhost:3000/articles/tides

import { createServer } from "node:http";

import { ApiError, json } from "windlass-workflows";

import { app } from "./activities.mjs";

const ROUTE = /^\/articles\/([\w-]+)(\/approval)?$/;
const LONGEST_BODY = 100_000;

const host = await app.host();

async function readJson(request) {
  let text = "";
  for await (const piece of request.setEncoding("utf8")) {
    text += piece;
    if (text.length > LONGEST_BODY) throw new SyntaxError("the body is too long");
  }
  return json.parse(text);
}

async function answer(request) {
  const [, id, approval] = ROUTE.exec(request.url) ?? [];
  if (!id) return [404, { error: "there is no such route" }];
  const article = host.instance(id);

  switch (`${request.method} ${approval ? "approval" : "article"}`) {
    case "PUT article":
      await host.start("article", await readJson(request), { id });
      return [202, { id }];
    case "POST approval":
      await article.send({ type: "com.example.article.approved" });
      return [202, { id }];
    case "GET article": {
      const { status, output, error } = await article.view();
      return [200, { status, length: await article.query("length"), output, error: error?.detail }];
    }
    default:
      return [405, { error: "this route has no such method" }];
  }
}

function answerError(error) {
  if (error instanceof ApiError) return [error.status, { error: error.message }];
  if (error instanceof SyntaxError) return [400, { error: error.message }];
  console.error(error);
  return [500, { error: "something went wrong" }];
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request).catch(answerError);
  response.writeHead(status, { "content-type": "application/json" }).end(json.stringify(body));
});
server.listen(process.env.PORT ?? 3000, "127.0.0.1", () => {
  console.log(`listening on http://127.0.0.1:${server.address().port}`);
});

for (const signal of ["SIGTERM", "SIGINT"]) {
  process.once(signal, () => server.close(() => host.close()));
}
