// Native steps, which can use all of Node: here `Intl` and the file system.

import { mkdir, writeFile } from "node:fs/promises";

import { App, Failure } from "windlass-workflows";
import { z } from "zod";

const WORDS_A_MINUTE = 200;
const Article = z.object({ text: z.string(), language: z.enum(["en", "de", "ja"]).default("en") });

export const app = new App();

app.activity({ name: "measure", input: Article }, ({ text, language }) => {
  const segments = new Intl.Segmenter(language, { granularity: "word" }).segment(text);
  let words = 0;
  for (const { isWordLike } of segments) if (isWordLike) words += 1;
  if (words === 0) throw new Failure("the article has no words", { status: 422, permanent: true });
  return { words, minutes: Math.ceil(words / WORDS_A_MINUTE) };
});

// A step may run again after a crash. Its key is then the same, so the repeat writes the same file.
app.activity({ name: "publish", input: Article, timeout: "1m" }, async ({ text }, { idempotencyKey, log }) => {
  const file = `published/${idempotencyKey}.txt`;
  await mkdir("published", { recursive: true });
  await writeFile(file, text);
  log.info(`wrote ${file}`);
  return { file };
});
