// What each test starts with, and the check that each ends with.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Authority } from "./authority.js";
import { Resource } from "./resource.js";
import { User } from "./user.js";

/** Tests that run side by side, since they mostly wait. */
export function suite(name, define) {
  describe(name, { concurrency: 4 }, define);
}

/**
 * A test with its own user, MCP server and authorization server. Whatever it does, no refresh
 * token, code or client secret may reach a client or the log, which is at trace level.
 */
export function scenario(name, body, options) {
  test(name, { timeout: 90_000 }, async (t) => {
    const [user, resource] = [new User(), await Resource.start(t)];
    const authority = await Authority.start(t, resource.url, options);
    resource.authority = authority;
    t.after(() => user.leave());
    await body({ t, user, resource, authority, url: resource.url, ...steps(user, resource) });
    const log = user.read("bearerd.log");
    for (const secret of authority.secrets) {
      assert.ok(!user.heard.includes(secret), "a client got a secret");
      assert.ok(!log.includes(secret), "the log has a secret");
    }
  });
}

function steps(user, { url, authority }) {
  const all = {
    /** Gets a token, and gives what the authorization server knows of it. */
    async workingToken(...words) {
      const grant = await authority.inspect(await user.output("token", url, ...words));
      assert.ok(grant, "the token does not work");
      return grant;
    },
    /** Leaves a login whose access token has run out unused. */
    async expiredLogin() {
      authority.rewrite("/token", (reply) => Object.assign(reply, { expires_in: 6 }));
      await user.logIn(url);
      delete authority.faults["/token"];
      await user.reaches("idle");
    },
    /** Has the server end the grant, and the daemon find that out. */
    async endGrant() {
      const { grantId } = await all.workingToken();
      await authority.provider.RefreshToken.revokeByGrantId(grantId);
      assert.equal((await all.refresh()).error.code, "login_required");
    },
    /** Has the daemon refresh now, and gives its reply. */
    async refresh() {
      const refused = await user.output("token", url);
      return user.ask({ op: "token", account: url, refused });
    },
  };
  return all;
}
