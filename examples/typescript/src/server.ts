// An MCP server for LS with one tool. It reads no key and no secret: bearerd has them.

import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { authenticatedFetch } from "bearerd";
import * as z from "zod";

const TIMEOUT = 45_000;

const ls = authenticatedFetch("ls");

const Stock = z.object({
  code: z
    .string()
    .trim()
    .toUpperCase()
    .regex(/^[0-9A-Za-z]{6}$/, "give a six-character stock code, such as 005930")
    .describe("The six-character stock code, such as 005930"),
});

// Of a failure only the code is kept: the rest of the body may repeat the request, and so the token.
const Reply = z.object({
  rsp_cd: z.string().max(8).catch("no code"),
  t1102OutBlock: z.looseObject({}).optional(),
});

async function quote(code: string, cancelled: AbortSignal): Promise<object> {
  const response = await ls("/stock/market-data", {
    method: "POST",
    headers: { "content-type": "application/json", tr_cd: "t1102", tr_cont: "N" },
    body: JSON.stringify({ t1102InBlock: { shcode: code } }),
    signal: AbortSignal.any([cancelled, AbortSignal.timeout(TIMEOUT)]),
  }).catch((error) => {
    throw error instanceof TypeError ? new Error("LS did not answer; try again later") : error;
  });
  const reply = Reply.safeParse(await response.json().catch(() => undefined)).data;
  if (response.ok && reply?.t1102OutBlock) return reply.t1102OutBlock;
  const answer = `HTTP ${response.status} (${reply?.rsp_cd ?? "no code"})`;
  throw new Error(`LS answered ${answer}; check the input, or see \`bearerd status\``);
}

serveStdio(() => {
  const server = new McpServer({ name: "ls-quote", version: "0.1.0" });
  server.registerTool(
    "quote",
    {
      description: "The current price of a Korean stock",
      inputSchema: Stock,
      annotations: { readOnlyHint: true },
    },
    // The SDK turns an exception into a result with `isError`, so the model can pass the remedy on.
    async ({ code }, { mcpReq }) => ({
      content: [{ type: "text", text: JSON.stringify(await quote(code, mcpReq.signal)) }],
    }),
  );
  return server;
});
