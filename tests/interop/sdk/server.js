// A server on the official TypeScript SDK, with the tools of server.py. It prints its URL.
//
//   server.js stateful     SDK 1, which knows only `initialize` and sessions
//   server.js stateless    SDK 2, set to refuse everything before 2026-07-28

import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer as StatefulServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import {
  acceptedContent,
  createMcpHandler,
  inputRequired,
  McpServer,
} from "@modelcontextprotocol/server";
import { z } from "zod";

const INFO = { name: "typescript", version: "1.0.0" };
const QUESTION = {
  message: "Who are you?",
  requestedSchema: { type: "object", properties: { name: { type: "string" } }, required: ["name"] },
};
const PROMPT = {
  messages: [{ role: "user", content: { type: "text", text: "Say a word" } }],
  maxTokens: 9,
};

const text = (text) => ({ content: [{ type: "text", text }] });

function withRepeat(server) {
  const inputSchema = z.object({ text: z.string(), times: z.number() });
  server.registerTool("repeat", { inputSchema }, (input) => text(input.text.repeat(input.times)));
  return server;
}

async function count({ progressToken }, notify) {
  for (const progress of [1, 2, 3]) {
    await notify({
      method: "notifications/progress",
      params: { progressToken, progress, total: 3 },
    });
  }
  return text("counted");
}

function statefulServer() {
  const server = withRepeat(new StatefulServer(INFO));
  server.registerTool("count", {}, (extra) => count(extra._meta, extra.sendNotification));
  server.registerTool("greet", {}, async ({ requestId }) => {
    const { content } = await server.server.elicitInput(QUESTION, { relatedRequestId: requestId });
    return text(`Hello, ${content.name}`);
  });
  server.registerTool("quote", {}, async ({ requestId }) => {
    const { content } = await server.server.createMessage(PROMPT, { relatedRequestId: requestId });
    return text(`The model says ${content.text}`);
  });
  return server;
}

function statelessServer() {
  const server = withRepeat(new McpServer(INFO));
  server.registerTool("count", {}, ({ mcpReq }) => count(mcpReq._meta, mcpReq.notify));
  server.registerTool("greet", {}, ({ mcpReq }) => {
    const content = acceptedContent(mcpReq.inputResponses, "who");
    if (content) return text(`Hello, ${content.name}`);
    return inputRequired({ inputRequests: { who: inputRequired.elicit(QUESTION) } });
  });
  server.registerTool("quote", {}, ({ mcpReq }) => {
    const content = mcpReq.inputResponses?.word?.content;
    if (content) return text(`The model says ${content.text}`);
    return inputRequired({ inputRequests: { word: inputRequired.createMessage(PROMPT) } });
  });
  return server;
}

function statefulHandler() {
  const sessions = new Map();
  const open = async () => {
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
    });
    await statefulServer().connect(transport);
    return transport;
  };
  return async (request, response) => {
    const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await open());
    await transport.handleRequest(request, response);
  };
}

const handlers = {
  stateful: statefulHandler,
  stateless: () => toNodeHandler(createMcpHandler(statelessServer, { legacy: "reject" })),
};
const http = createServer(handlers[process.argv[2]]());
http.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${http.address().port}/mcp`));
