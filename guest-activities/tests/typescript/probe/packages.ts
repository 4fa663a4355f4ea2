/** The official clients of MCP and OpenAI. */

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import OpenAI from "openai";
import { progress } from "../../../sdk/typescript/index.ts";

async function mcp({ url }: { url: string }): Promise<object> {
  const client = new Client({ name: "probe", version: "1.0.0" });
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  const { tools } = await client.listTools();
  const { content } = await client.callTool({ name: tools[0].name, arguments: { text: "ahoy" } });
  await client.close();
  return { tools: tools.map(({ name }) => name), content };
}

async function openai({ url }: { url: string }): Promise<string[]> {
  const client = new OpenAI({ baseURL: url, apiKey: "unused", maxRetries: 0 });
  const messages = [{ role: "user" as const, content: "Hello" }];
  const tokens = [];
  for await (const chunk of await client.chat.completions.create({ model: "mock", messages, stream: true })) {
    const token = chunk.choices[0].delta.content ?? "";
    progress(token);
    tokens.push(token);
  }
  return tokens;
}

export const packages = { mcp, openai };
