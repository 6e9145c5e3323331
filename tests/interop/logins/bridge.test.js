import assert from "node:assert/strict";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { until } from "./support/http.js";
import { kill, User, visit } from "./support/user.js";
import { scenario, suite } from "./support/world.js";

const MCP_REMOTE = join(import.meta.dirname, "../node_modules/mcp-remote/dist/proxy.js");

/** A host's end of a stdio bridge. */
function host(child) {
  const waiting = new Map();
  createInterface(child.stdout).on("line", (line) => {
    const message = JSON.parse(line);
    waiting.get(message.id)?.(message);
  });
  const send = (message) =>
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const ask = (method, params) =>
    new Promise((resolve) => {
      const id = waiting.size + 1;
      waiting.set(id, resolve);
      send({ id, method, params });
    });
  return {
    child,
    async open() {
      const clientInfo = { name: "host", version: "1" };
      const hello = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo };
      assert.equal((await ask("initialize", hello)).error, undefined);
      send({ method: "notifications/initialized" });
      return this;
    },
    /** The name of whoever the server takes us for, or else the error's message. */
    async call(name) {
      const { result, error } = await ask("tools/call", { name, arguments: {} });
      return result?.content[0].text ?? error.message;
    },
  };
}

/** Kills `bridge` after the server has rotated the refresh token, and before its reply arrives. */
async function killMidRefresh(bridge, { authority, resource }) {
  assert.equal(await bridge.call("read"), "alice");
  const { token } = resource.requests.findLast(({ method }) => method === "tools/call");
  await (await authority.inspect(token)).destroy();
  const held = authority.holdTokenReply();
  bridge.call("read");
  await held.arrived;
  await kill(bridge.child);
  held.release();
}

const isLive = (authority) => authority.provider.RefreshToken.find(authority.secrets.at(-1));

suite("logins through a bridge", () => {
  scenario("five cold bridges cause one registration and one tab", async (world) => {
    const { user, authority, resource, url } = world;
    const opening = Array.from({ length: 5 }, () => host(user.start("mcp", url)).open());
    await until("all to be refused", () => resource.requests.length >= 5);
    await visit(await user.tab(0));
    for (const bridge of await Promise.all(opening))
      assert.equal(await bridge.call("read"), "alice");
    assert.deepEqual([authority.to("/reg").length, user.tabs.length], [1, 1]);
  });

  scenario("if only tools/call needs a login, the call is retried after it", async (world) => {
    const { user, resource, url } = world;
    resource.guardsAll = false;
    const bridge = await host(user.start("mcp", url)).open();
    assert.deepEqual(user.tabs, []);
    const answer = bridge.call("read");
    await visit(await user.tab(0));
    assert.equal(await answer, "alice");
    assert.equal(user.tabs.length, 1);
  });

  scenario("a running bridge takes up a login from a terminal", async (world) => {
    const { user, authority, url } = world;
    await user.logIn(url);
    const bridge = await host(user.start("mcp", url)).open();
    await user.output("logout", url);
    authority.account = "bob";
    await user.logIn(url);
    assert.equal(await bridge.call("read"), "bob");
  });

  scenario("a terminal's login frees a bridge that is stuck on a deleted client", async (world) => {
    const { user, authority, url } = world;
    const id = (await user.logIn(url)).searchParams.get("client_id");
    await world.endGrant();
    await authority.provider.Client.adapter.destroy(id);
    const opening = host(user.start("mcp", url)).open();
    assert.equal((await visit(await user.tab(1))).text, "invalid_client");
    await user.logIn(url);
    assert.equal(await (await opening).call("read"), "alice");
  });

  scenario(
    "a step-up asks for the union, and once for a scope that is not granted",
    async (world) => {
      const { user, url } = world;
      await user.logIn(url);
      const bridge = await host(user.start("mcp", url)).open();
      const answer = bridge.call("write");
      await visit(await user.tab(1));
      assert.equal(await answer, "alice");
      assert.equal((await world.workingToken()).scope, "read write");

      const refusal = bridge.call("unheard-of");
      await visit(await user.tab(2));
      assert.match(await refusal, /scope/);
      assert.match(await bridge.call("unheard-of"), /scope/);
      assert.equal(user.tabs.length, 3);
    },
  );

  scenario("a bridge that is killed mid-refresh keeps the grant", async (world) => {
    const { user, authority, url } = world;
    await user.logIn(url);
    await killMidRefresh(await host(user.start("mcp", url)).open(), world);
    assert.equal(await (await host(user.start("mcp", url)).open()).call("read"), "alice");
    assert.deepEqual([authority.refreshes.length, user.tabs.length], [1, 1]);
    assert.ok(await isLive(authority));
  });

  scenario("mcp-remote, killed at the same point, loses it", async (world) => {
    const { t, authority, resource, url } = world;
    const other = new User();
    t.after(() => other.leave());
    resource.metadata.scopes_supported = ["read", "offline_access"];
    const start = () => host(other.spawn(process.execPath, [MCP_REMOTE, url]));
    const consentPage = ({ child }) =>
      until("a login", () => child.err.match(/http\S+\/auth\?\S+/)?.[0]);
    const first = start();
    await visit(await consentPage(first));
    await killMidRefresh(await first.open(), world);
    assert.ok(await isLive(authority));
    await consentPage(start());
    assert.equal(await isLive(authority), undefined);
  });
});
