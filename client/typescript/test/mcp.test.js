// The hooks, in the official SDK's client, against the official SDK's server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { serve, setUp } from "./support/real.js";

const handler = createMcpHandler(() => {
  const server = new McpServer({ name: "guarded", version: "1" });
  server.registerTool("hello", {}, () => ({ content: [{ type: "text", text: "hi" }] }));
  return server;
});

test("calls carry on when the server stops taking the token", async (t) => {
  const { home, client } = await setUp(t);
  const { origin } = await serve(t, async ({ method, headers, body }, response) => {
    if (!(await home.accepts(headers.authorization))) return response.writeHead(401).end();
    const answer = await handler.fetch(
      new Request(origin, { method, headers, body: body || null }),
    );
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  });
  const mcp = new Client({ name: "test", version: "1" });
  const authProvider = client.authProvider("ls");
  await mcp.connect(new StreamableHTTPClientTransport(new URL(origin), { authProvider }));
  const hello = async () => (await mcp.callTool({ name: "hello" })).content[0].text;
  assert.equal(await hello(), "hi");
  await home.rival();
  assert.deepEqual(await Promise.all(Array.from({ length: 10 }, hello)), Array(10).fill("hi"));
  await mcp.close();
  assert.equal((await home.stats()).issuances, 3);
});

test("a late 401 for the old token leaves the new one alive", async (t) => {
  const { client } = await setUp(t);
  const provider = client.authProvider("ls");
  const old = await provider.token();
  await provider.onUnauthorized();
  const replacement = await provider.token();
  await provider.onUnauthorized();
  assert.notEqual(replacement, old);
  assert.equal(await provider.token(), replacement);
});
