// The reference server over HTTP+SSE, reached through the bridge by the official TypeScript client.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { BEARERD, Home } from "../support/home.js";

const EVERYTHING = fileURLToPath(
  import.meta.resolve("@modelcontextprotocol/server-everything/dist/index.js"),
);
const SLOW = "trigger-long-running-operation";

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function serve(home, port) {
  const server = home.spawnProgram(process.execPath, [EVERYTHING, "sse"], { PORT: port });
  for await (const line of createInterface({ input: server.stderr })) {
    if (line.includes("is running")) return server;
  }
  assert.fail("the server ended before it listened");
}

// `legacy` opens with `initialize`, and `auto` speaks 2026-07-28, which the bridge translates.
for (const [mode, version] of [
  ["legacy", "2025-11-25"],
  ["auto", "2026-07-28"],
]) {
  test(`server-everything over SSE, ${mode} host`, { timeout: 180_000 }, async (t) => {
    const client = new Client(
      { name: "typescript", version: "1.0.0" },
      { capabilities: { sampling: {} }, versionNegotiation: { mode } },
    );
    t.after(() => client.close());
    const [home, port] = [Home.during(t), await freePort()];
    const url = `http://127.0.0.1:${port}/sse`;
    home.configure(`[server."${url}"]\nhide_tools = ["get-e*"]\n`);
    const server = await serve(home, port);

    const content = { type: "text", text: "the model agrees" };
    client.setRequestHandler("sampling/createMessage", () => ({
      role: "assistant",
      model: "stand-in",
      content,
    }));
    const onProgress = (handle) =>
      client.setNotificationHandler("notifications/progress", ({ params }) => handle(params));
    const call = async (name, input, _meta) =>
      (await client.callTool({ name, arguments: input, _meta })).content[0].text;
    await client.connect(
      new StdioClientTransport({ command: BEARERD, args: ["mcp", url], env: home.env }),
    );
    assert.equal(client.getNegotiatedProtocolVersion(), version);

    const tools = (await client.listTools()).tools.map(({ name }) => name);
    assert.ok(tools.includes("echo") && !tools.includes("get-env"), tools.join());
    await assert.rejects(call("get-env", {}), /hide_tools/);

    const messages = ["한", "a\nb", "x".repeat(1 << 20)];
    const echoes = await Promise.all(messages.map((message) => call("echo", { message })));
    assert.ok(messages.every((message, at) => echoes[at] === `Echo: ${message}`));
    assert.match(await call("trigger-sampling-request", { prompt: "?" }), /the model agrees/);

    const steps = [];
    onProgress(({ progress }) => steps.push(progress));
    await call(SLOW, { duration: 0.3, steps: 3 }, { progressToken: "short" });
    assert.deepEqual(steps, [1, 2, 3]);

    const exit = once(server, "exit");
    onProgress(() => server.kill("SIGKILL"));
    const cutOff = call(SLOW, { duration: 100, steps: 1000 }, { progressToken: "long" });
    await assert.rejects(cutOff, /may have run/);
    await exit;
    await serve(home, port);
    assert.equal(await call("echo", { message: "again" }), "Echo: again");
  });
}
