// The "client" that the conformance suite runs: a user who writes config.toml, and a host that starts
// `bearerd mcp`. It speaks no HTTP and knows nothing of OAuth.
//
// HOST_PROTOCOL_VERSION makes the host speak another version than the scenario's.

import { join } from "node:path";
import { Home } from "../support/home.js";
import { Host } from "./host.js";

const url = process.argv.at(-1);
const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const version = process.env.HOST_PROTOCOL_VERSION ?? process.env.MCP_CONFORMANCE_PROTOCOL_VERSION;

const ARGUMENTS = { add_numbers: { a: 2, b: 3 } };

function configuration() {
  const settings = {
    client_metadata_url: "https://conformance-test.local/client-metadata.json",
    client_id: context.client_id,
    client_secret_variable: context.client_secret && "CLIENT_SECRET",
    private_key_variable: context.private_key_pem && "PRIVATE_KEY",
    issuer: context.issuer,
    machine: scenario.startsWith("auth/client-credentials"),
  };
  const given = Object.entries(settings).filter(([, value]) => value);
  const lines = given.map(([name, value]) => `${name} = ${JSON.stringify(value)}\n`);
  return `[server.${JSON.stringify(url)}]\n${lines.join("")}`;
}

async function callTools(host) {
  const { tools } = await host.request("tools/list");
  const everyTool = tools.map(({ name }) => ({ name, arguments: ARGUMENTS[name] ?? {} }));
  for (const call of context.toolCalls ?? everyTool) await host.request("tools/call", call);
}

async function useEverything(host) {
  await callTools(host);
  const { resources } = await host.request("resources/list");
  for (const { uri } of resources) await host.request("resources/read", { uri });
  const { prompts } = await host.request("prompts/list");
  for (const { name } of prompts) await host.request("prompts/get", { name });
}

async function echoSchema(host) {
  const { tools } = await host.request("tools/list");
  const schema = tools.find(({ name }) => name === "json_schema_2020_12_tool").inputSchema;
  await host.request("tools/call", { name: "json_schema_echo", arguments: { schema } });
}

const listTools = (host) => host.request("tools/list");

const SCRIPTS = {
  initialize: listTools,
  "http-standard-headers": useEverything,
  "json-schema-2020-12-preservation": echoSchema,
  "json-schema-ref-no-deref": listTools,
};

const home = new Home({
  BROWSER: `"${process.execPath}" "${join(import.meta.dirname, "browser.js")}"`,
  CLIENT_SECRET: context.client_secret,
  PRIVATE_KEY: context.private_key_pem,
});
// The suite's timeout ends only the shell that started this.
const giveUp = setTimeout(() => home.close().then(() => process.exit(1)), 50_000);
try {
  home.configure(configuration());
  const bridge = home.spawn(["mcp", url]);
  bridge.stderr.pipe(process.stderr);
  const host = new Host(bridge, version);
  await host.open();
  await (SCRIPTS[scenario] ?? callTools)(host);
  await host.close();
} catch (error) {
  console.log(error.message);
  console.error(home.log());
  process.exitCode = 1;
} finally {
  clearTimeout(giveUp);
  await home.close();
}
