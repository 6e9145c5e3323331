// Starts servers.py, and gives a user of those servers a browser and an SDK client.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Home } from "../support/home.js";

const PYTHON = join(import.meta.dirname, "../../../target/interop-servers/bin/python");
const LAN_ADDRESS = "192.168.77.2";

/** The fixed tokens that the servers of these names take. */
export const TOKENS = {
  pasted: "pat_4Jq8ZrT2mW9xKc7VbN3d",
  lan: "lan_H6sP1yE5uA0gRf8LtQ2z",
  notes: "nt_C2vM8aL5oS1iD7jF4yXe",
};

/** The one client of the server `secret`, with a redirect URI of mcp-remote's form. */
export const CLIENT = {
  id: "desk",
  secret: "cs_9Xw3Bn7Ke1Ty5Md0Ua4c",
  redirect: "http://localhost:3334/oauth/callback",
};

/** Gives `{ urls, close }`, with the URLs by the servers' names. */
export async function start() {
  const interfaces = Object.keys(networkInterfaces());
  assert.deepEqual(interfaces, ["lo"], "this adds an address, so run it with .ci/interop");
  execFileSync("ip", ["address", "replace", `${LAN_ADDRESS}/32`, "dev", "lo"]);
  const home = new Home({ FASTMCP_CHECK_FOR_UPDATES: "off", FASTMCP_LOG_LEVEL: "ERROR" });
  const settings = JSON.stringify({ lanAddress: LAN_ADDRESS, tokens: TOKENS, client: CLIENT });
  const child = home.spawnProgram(PYTHON, [join(import.meta.dirname, "servers.py"), settings]);
  child.stderr.pipe(process.stderr);
  for await (const line of createInterface(child.stdout)) {
    return { urls: JSON.parse(line), close: () => home.close() };
  }
  assert.fail("the servers ended without printing their URLs");
}

/** A home whose browser gives consent. */
export class ConsentingHome extends Home {
  constructor() {
    super({ BROWSER: `${process.execPath} ${join(import.meta.dirname, "browser.js")}` });
  }

  /** How many tabs were opened. */
  get tabs() {
    const path = join(this.root, "tabs");
    return existsSync(path) ? readFileSync(path, "utf8").split("\n").length - 1 : 0;
  }

  /** The output of a command that must succeed. */
  async output(args, variables) {
    const { code, stdout, stderr } = await this.run(args, variables);
    assert.equal(code, 0, stdout + stderr);
    return stdout.trim();
  }

  /** Starts a stdio server as a host does, with few variables but its entry's. */
  stdio(command, args, variables = {}) {
    const { PATH, HOME, BROWSER } = this.env;
    const env = { PATH, HOME, BROWSER, ...variables };
    return new StdioClientTransport({ command, args, env, cwd: this.root });
  }
}

/** Connects the official SDK's client, and gives it to `use`. */
export async function withClient(transport, use) {
  const client = new Client({ name: "test", version: "1" });
  try {
    await client.connect(transport);
    return await use(client);
  } finally {
    await client.close();
  }
}

/** Lists the one tool and calls it. Gives `{ server, token }`. */
export async function whoami(client) {
  const { tools } = await client.listTools();
  assert.deepEqual(
    tools.map(({ name }) => name),
    ["whoami"],
  );
  const { content, isError } = await client.callTool({ name: "whoami", arguments: {} });
  assert.ok(!isError, content[0].text);
  return JSON.parse(content[0].text);
}
