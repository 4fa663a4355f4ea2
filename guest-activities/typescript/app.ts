/** The TypeScript sample. The samples in the other languages have the same functions. */

import { activities, http, sql } from "../sdk/typescript/index.ts";

interface Document {
  seen?: unknown[];
}

function stamp(document: Document): Document {
  return { ...document, seen: [...(document.seen ?? []), "typescript"] };
}

function random(): number {
  return Math.random();
}

function fail(): bigint {
  return BigInt("seven");
}

function fetch({ url }: { url: string }): { status: number; body: string } {
  const response = http.get(url);
  return { status: response.status, body: response.text() };
}

function note(input: { database: string; text: string }): { count: number } {
  const database = new sql.Database(input.database);
  database.execute("CREATE TABLE IF NOT EXISTS notes (text text)");
  database.execute("INSERT INTO notes (text) VALUES ($1)", input.text);
  return database.queryOne("SELECT count(*) AS count FROM notes");
}

export const activity = activities({
  stamp: { run: stamp, inputSchema: { type: "object", properties: { seen: { type: "array" } } } },
  random,
  fail,
  fetch,
  note,
});
