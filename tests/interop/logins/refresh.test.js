import assert from "node:assert/strict";
import { until } from "./support/http.js";
import { kill } from "./support/user.js";
import { scenario, suite } from "./support/world.js";

/** Leaves a refresh whose reply is held back, and whose asker was killed. */
async function abandonedRefresh({ user, authority, url, expiredLogin }) {
  await expiredLogin();
  const held = authority.holdTokenReply();
  const asker = user.start("token", url);
  await held.arrived;
  await kill(asker);
  return held;
}

suite("refresh", () => {
  scenario("20 processes at expiry cause one refresh", async (world) => {
    const { user, authority, url } = world;
    await world.expiredLogin();
    const tokens = await Promise.all(Array.from({ length: 20 }, () => user.output("token", url)));
    assert.equal(new Set(tokens).size, 1);
    assert.equal(authority.refreshes.length, 1);
    assert.ok(await authority.inspect((await world.refresh()).access_token));
  });

  scenario("an asker that is killed mid-refresh loses nothing", async (world) => {
    const { user, authority } = world;
    const held = await abandonedRefresh(world);
    held.release();
    await user.reaches("ready");
    await user.killDaemon();
    await world.workingToken();
    assert.equal(authority.refreshes.length, 1);
    assert.ok((await world.refresh()).ok);
  });

  scenario("a daemon that is stopped mid-refresh stores the new tokens", async (world) => {
    const { user, authority } = world;
    const held = await abandonedRefresh(world);
    await user.ask({ op: "stop" });
    held.release();
    await user.output("stop");
    assert.ok((await world.refresh()).ok);
    assert.equal(authority.refreshes.length, 2);
  });

  scenario("a reply with no refresh token keeps the old one", async (world) => {
    const { user, authority, url } = world;
    await user.logIn(url);
    authority.rotates = false;
    authority.rewrite("/token", (reply) => delete reply.refresh_token);
    assert.ok((await world.refresh()).ok);
    await user.output("restart");
    assert.ok((await world.refresh()).ok);
    const [first, second] = authority.refreshes;
    assert.equal(second.fields.refresh_token, first.fields.refresh_token);
  });

  for (const [how, loss] of [["dropped"], ["a gateway's 504", { status: 504 }]]) {
    scenario(`a reply that is ${how} gets one prompt retry`, async (world) => {
      const { user, authority, url } = world;
      await user.logIn(url);
      authority.faults["/token"] = async (_, forward) => {
        const reply = await forward();
        // As a server that takes the old token for a few seconds more.
        authority.faults["/token"] = async () => reply;
        return loss;
      };
      assert.ok(await authority.inspect((await world.refresh()).access_token));
      assert.equal(authority.refreshes.length, 2);
    });
  }

  scenario("a lost rotation that cannot be retried is one login_required", async (world) => {
    const { user, authority, url } = world;
    await user.logIn(url);
    authority.faults["/token"] = async (_, forward) => {
      delete authority.faults["/token"];
      await forward();
    };
    assert.equal((await world.refresh()).error.code, "login_required");
    await user.output("restart");
    await user.fails(77, /ended this login; run `bearerd login /, "token", url);
    assert.equal(authority.refreshes.length, 2);
    await user.logIn(url);
    await world.workingToken();
  });

  const outages = {
    "a 503": (authority) => {
      authority.faults["/token"] = async () => ({ status: 503, body: '{"error":"invalid_grant"}' });
      return () => delete authority.faults["/token"];
    },
    "a refused connection": (authority) => {
      authority.down();
      return authority.up;
    },
  };
  for (const [name, begin] of Object.entries(outages)) {
    scenario(`${name} opens no tab and deletes nothing`, async (world) => {
      const { user, authority, url } = world;
      await user.logIn(url);
      const recover = begin(authority);
      assert.equal((await world.refresh()).error.code, "issuer_unavailable");
      await user.fails(75, /try again later/, "login", url);
      await recover();
      await user.output("restart");
      await until("recovery", async () => (await user.ask({ op: "token", account: url })).ok);
      await world.workingToken();
      assert.equal(user.tabs.length, 1);
    });
  }

  scenario("a refusal in the server's own words does not bar a new login", async (world) => {
    const { user, authority, url } = world;
    await user.logIn(url);
    authority.faults["/token"] = async ({ fields }, forward) => {
      const body = JSON.stringify({ error: `bad ${fields.refresh_token}`, echo: fields });
      return fields.refresh_token ? { status: 400, body } : forward();
    };
    assert.match((await world.refresh()).error.message, /ended this login/);
    await user.logIn(url);
    await world.workingToken();
  });

  scenario("a token in use is refreshed in the background", async (world) => {
    const { user, authority, url } = world;
    authority.lifetime = 303;
    await user.logIn(url);
    authority.lifetime = 3600;
    const first = await user.output("token", url);
    await until("the refresh", async () => (await user.account()).issuances === 2);
    assert.notEqual((await world.workingToken()).jti, first);
    assert.equal(authority.refreshes.length, 1);
  });

  scenario("login replaces a grant that has ended, though its token lives", async (world) => {
    const { user, authority, url } = world;
    authority.lifetime = 303;
    await user.logIn(url);
    authority.faults["/token"] = async ({ fields }, forward) =>
      fields.refresh_token ? { status: 400, body: '{"error":"invalid_grant"}' } : forward();
    await world.workingToken();
    await until("the refusal", async () => (await user.account()).last_error);
    await user.logIn(url);
    assert.equal((await user.account()).last_error, null);
  });

  scenario("the resource stays byte for byte, also after a restart", async (world) => {
    const { user, authority, resource, url } = world;
    const spelled = `${url.replace("http", "HTTP")}/`;
    resource.metadata.resource = authority.resource = spelled;
    await user.logIn(url);
    await user.killDaemon();
    resource.metadata.resource = url;
    assert.ok((await world.refresh()).ok);
    const sent = [...authority.to("/auth"), ...authority.to("/token")];
    assert.deepEqual(
      sent.map(({ fields }) => fields.resource),
      [spelled, spelled, spelled],
    );
  });

  scenario("a 16 KB token round-trips", async ({ user, authority, resource, url }) => {
    let long;
    authority.rewrite("/token", (reply) => {
      long = reply.access_token = reply.access_token.padEnd(16 << 10, "~");
    });
    await user.logIn(url);
    await user.output("restart");
    assert.equal(await user.output("token", url), long);
    await user.output("login", url);
    assert.equal(resource.requests.at(-1).headers.authorization, `Bearer ${long}`);
  });

  scenario("headers, asked again, checks the token at a limited rate", async (world) => {
    const { user, authority, resource, url } = world;
    const header = async () => JSON.parse(await user.output("headers", url)).Authorization;
    const checks = () => resource.requests.filter(({ token }) => token).length;
    await user.logIn(url);
    const first = await header();
    assert.equal(checks(), 0);
    await (await world.workingToken()).destroy();
    const second = await header();
    assert.notEqual(second, first);
    assert.ok(await authority.inspect(second.replace("Bearer ", "")));

    const began = Date.now();
    for (let count = 0; count < 30; count++) await user.ask({ op: "recheck", account: url });
    assert.ok(checks() <= 2 + (Date.now() - began) / 5000, `${checks()} checks`);
    assert.equal(authority.refreshes.length, 1);
  });
});
