// A local MCP server that calls a REST API with the token in its environment.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

const { NOTES_BASE_URL, NOTES_TOKEN } = process.env;

const server = new McpServer({ name: "notes", version: "1.0.0" });
server.registerTool("whoami", {}, async () => {
  const headers = { authorization: `Bearer ${NOTES_TOKEN}` };
  const response = await fetch(`${NOTES_BASE_URL}/whoami`, { headers });
  return { content: [{ type: "text", text: await response.text() }], isError: !response.ok };
});
await server.connect(new StdioServerTransport());
