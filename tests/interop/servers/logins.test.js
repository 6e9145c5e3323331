// Logins, refreshes and bridged calls at servers on the Python SDK 1 and FastMCP 2.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { Client as Daemon } from "../../../client/typescript/dist/index.js";
import { BEARERD } from "../support/home.js";
import { ConsentingHome, start, whoami, withClient } from "./servers.js";

const SERVERS = {
  sdk: "the Python SDK's own authorization routes",
  proxy: "FastMCP's OAuthProxy",
  memory: "FastMCP's own provider",
  sse: "FastMCP over HTTP+SSE",
};
const LIMIT = { timeout: 120_000 };

describe("servers that offer no public clients", { concurrency: 4 }, () => {
  let servers;
  before(async () => {
    servers = await start();
  });
  after(() => servers.close());

  for (const [name, title] of Object.entries(SERVERS)) {
    test(`${title}: one login serves a bridge through three refreshes`, LIMIT, async (t) => {
      const [home, url] = [new ConsentingHome(), servers.urls[name]];
      t.after(() => home.close());
      const daemon = new Daemon({ program: BEARERD, env: home.env });
      await home.output(["login", url]);
      const seen = new Set();
      await withClient(home.stdio(BEARERD, ["mcp", url], home.env), async (client) => {
        for (let refreshes = 0; refreshes <= 3; refreshes++) {
          if (refreshes) await daemon.refused(url, await daemon.token(url));
          const { server, token } = await whoami(client);
          assert.equal(server, name);
          seen.add(token);
        }
      });
      assert.equal(seen.size, 4);
      assert.equal(home.tabs, 1);
    });

    test(`${title}: a bridge logs in by itself`, LIMIT, async (t) => {
      const home = new ConsentingHome();
      t.after(() => home.close());
      const bridge = home.stdio(BEARERD, ["mcp", servers.urls[name]], home.env);
      assert.equal((await withClient(bridge, whoami)).server, name);
      assert.equal(home.tabs, 1);
    });
  }
});
