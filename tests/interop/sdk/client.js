// A host on the official TypeScript SDK. Like client.py, it calls each tool and prints what it saw.
//
//   client.js legacy|auto COMMAND...

import { createHash } from "node:crypto";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [mode, command, ...args] = process.argv.slice(2);

const client = new Client(
  { name: "typescript", version: "1.0.0" },
  { capabilities: { elicitation: { form: {} }, sampling: {} }, versionNegotiation: { mode } },
);
client.setRequestHandler("elicitation/create", () => ({
  action: "accept",
  content: { name: "세종" },
}));
client.setRequestHandler("sampling/createMessage", () => ({
  role: "assistant",
  model: "stand-in",
  content: { type: "text", text: "yes" },
}));
const progress = [];
// The SDK's `onprogress` drops a notification that it reads together with the result.
client.setNotificationHandler("notifications/progress", ({ params }) =>
  progress.push(params.progress),
);
await client.connect(
  new StdioClientTransport({ command, args, env: process.env, maxBufferSize: 2 ** 26 }),
);

async function call(name, input = {}, _meta = undefined) {
  const { content } = await client.callTool({ name, arguments: input, _meta });
  return content[0].text;
}

const { tools } = await client.listTools();
const large = await call("repeat", { text: "0123456789abcdefg한", times: 1_000_000 });
const seen = {
  version: client.getNegotiatedProtocolVersion(),
  tools: tools.map(({ name }) => name).sort(),
  large: createHash("sha256").update(large).digest("hex"),
  count: await call("count", {}, { progressToken: "count" }),
  greet: await call("greet"),
  quote: await call("quote"),
  concurrent: await Promise.all([1, 2, 3].map((times) => call("repeat", { text: "a\n", times }))),
  progress,
};
await client.close();
console.log(JSON.stringify(seen));
