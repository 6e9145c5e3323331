// The TypeScript client gives a real login to the official SDK, by either of its two ways.

import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import * as bearerd from "../../../client/typescript/dist/index.js";
import { BEARERD } from "../support/home.js";
import { scenario, suite } from "./support/world.js";

const WAYS = {
  authProvider: (daemon, url) => ({ authProvider: daemon.authProvider(new URL(url)) }),
  authenticatedFetch: (daemon, url) => ({ fetch: daemon.authenticatedFetch(url) }),
};

suite("the TypeScript client", () => {
  for (const [way, options] of Object.entries(WAYS)) {
    scenario(`${way} outlives its token and the daemon`, async (world) => {
      const { t, user, authority, url } = world;
      const daemon = new bearerd.Client({ program: BEARERD, env: user.environment });
      await assert.rejects(daemon.token(url), { code: "login_required", message: /bearerd login/ });
      await user.logIn(url);
      const { accountId } = await world.workingToken();
      const mcp = new Client({ name: "test", version: "1" });
      t.after(() => mcp.close());
      await mcp.connect(new StreamableHTTPClientTransport(new URL(url), options(daemon, url)));
      const caller = async () => (await mcp.callTool({ name: "read" })).content[0].text;
      assert.equal(await caller(), accountId);

      await (await authority.provider.AccessToken.find(await daemon.token(url))).destroy();
      await user.killDaemon();
      assert.deepEqual(await Promise.all([caller(), caller()]), [accountId, accountId]);
      assert.equal(authority.refreshes.length, 1);
    });
  }
});
