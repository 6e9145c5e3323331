// The ways in which real servers register clients, and give, refresh and end tokens.

import assert from "node:assert/strict";
import { gzipSync } from "node:zlib";
import { advisedSettings, habit, json, redirect } from "./support/provider.js";
import { visit } from "./support/user.js";
import { suite } from "./support/world.js";

const [BASIC, POST] = ["client_secret_basic", "client_secret_post"];

suite("registration", () => {
  for (const offered of [[BASIC, POST, "none"], [BASIC, POST], [BASIC]]) {
    habit(`of ${offered} the last is taken, and the body has the id`, async (world) => {
      const { provider } = world;
      provider.metadata.token_endpoint_auth_methods_supported = offered;
      await world.works();
      assert.equal(provider.to("/register")[0].fields.token_endpoint_auth_method, offered.at(-1));
      for (const { fields, headers } of provider.to("/token")) {
        assert.ok(fields.client_id);
        assert.equal("client_secret" in fields, offered.at(-1) === POST);
        assert.equal("authorization" in headers, offered.at(-1) === BASIC);
      }
    });
  }

  habit("a secret that is refused in the header goes in the body from then on", async (world) => {
    const { user, provider, url } = world;
    provider.before = ({ path, fields }) =>
      path === "/token" && !fields.client_secret && json(401, { error: "invalid_client" });
    user.configure(url, 'client_id = "mine"\nclient_secret_variable = "MINE"');
    user.environment.MINE = "a secret of mine";
    await world.works();
    assert.equal(provider.to("/token").length, 3);
  });

  habit("a server that admits one name gets it only from the settings", async (world) => {
    const { user, provider, url } = world;
    provider.before = ({ path, fields }) =>
      path === "/register" && fields.client_name !== "Ours" && { status: 403 };
    assert.match(await world.refusal(), /`client_name`/);
    user.configure(url, 'client_name = "Ours"');
    await world.works();
  });

  habit("without registration, the advice leads to a login", async (world) => {
    delete world.provider.metadata.registration_endpoint;
    const message = await world.refusal();
    assert.match(message, /--with-token/);
    world.user.configure(world.url, `client_id = "mine"\n${advisedSettings(message)}`);
    assert.ok(message.includes((await world.works()).redirect_uri));
  });

  habit("a registration that is refused with a scope goes without", async ({ provider, works }) => {
    provider.resource.scopes_supported = ["read"];
    provider.before = ({ path, fields }) =>
      path === "/register" && fields.scope && json(400, { error: "invalid_client_metadata" });
    assert.equal((await works()).scope, "read");
  });
});

suite("providers", () => {
  const at = (provider, path) => {
    provider.metadata.authorization_endpoint = provider.issuer + path;
    provider.resource.scopes_supported = ["read"];
  };

  habit("Keycloak's registration has no scope", async ({ provider, works }) => {
    at(provider, "/realms/one/protocol/openid-connect/auth");
    assert.equal((await works()).scope, "read");
    assert.equal(provider.to("/register")[0].fields.scope, undefined);
  });

  habit("Google is asked for offline access", async ({ provider, works }) => {
    at(provider, "/o/oauth2/v2/auth");
    const { access_type, prompt } = await works();
    assert.deepEqual([access_type, prompt], ["offline", "consent"]);
  });

  habit("Entra gets no prompt, and the scope at a refresh", async ({ provider, works }) => {
    at(provider, "/common/oauth2/v2.0/authorize");
    provider.metadata.scopes_supported = ["offline_access"];
    const { scope, prompt } = await works();
    assert.deepEqual([scope, prompt], ["read offline_access", undefined]);
    assert.equal(provider.refreshes[0].fields.scope, "read");
  });

  habit("a token reply may be a compressed form, of any bearer type", async (world) => {
    const headers = {
      "content-type": "application/x-www-form-urlencoded; charset=utf-8",
      "content-encoding": "gzip",
    };
    world.provider.issued.token_type = "user";
    world.provider.before = ({ path }, usual) =>
      path === "/token" && {
        status: 200,
        headers,
        body: gzipSync(String(new URLSearchParams(JSON.parse(usual().body)))),
      };
    await world.works();
  });

  habit("a reply that expands past the limit is refused", async ({ provider, refusal }) => {
    const body = gzipSync(Buffer.alloc(32 << 20, " "));
    provider.before = ({ path }) =>
      path === "/register" && { status: 201, headers: { "content-encoding": "gzip" }, body };
    assert.match(await refusal(75), /larger than 64 KiB/);
  });
});

suite("resource", () => {
  const refusals = [{ error: "invalid_target" }, { error: "invalid_request" }, {}];
  for (const body of refusals) {
    habit(`a refresh goes without it after ${JSON.stringify(body)}, for good`, async (world) => {
      const { user, provider, url } = world;
      provider.before = ({ fields }) => fields.refresh_token && fields.resource && json(400, body);
      await world.works();
      await user.output("restart");
      assert.ok((await world.refresh()).ok);
      const sent = provider.refreshes.map(({ fields }) => fields.resource);
      assert.deepEqual(sent, [url, undefined, undefined]);
    });
  }

  habit("a login goes without it only by the advice", async ({ user, provider, url, works }) => {
    provider.before = ({ path, fields: { resource, redirect_uri, state } }) =>
      path === "/authorize" &&
      resource &&
      redirect(redirect_uri, { state, error: "invalid_target" });
    const login = user.start("login", url);
    await visit(await user.tab(0));
    assert.equal((await login.done).code, 78);
    user.configure(url, advisedSettings(login.err));
    await works();
  });
});

suite("a refusal of a refresh", () => {
  const outcomes = [
    [200, "bad_refresh_token", true],
    [401, "token_revoked", true],
    [403, "Session over", true],
    [200, "ratelimited", false],
    [400, "temporarily_unavailable", false],
    [400, "unsupported_grant_type", false],
    [404, "not_found", false],
    [429, "bad_refresh_token", false],
    [500, "bad_refresh_token", false],
  ];
  for (const [status, error, ends] of outcomes) {
    habit(`${error} in a ${status} ends the grant: ${ends}`, async (world) => {
      const { user, provider, url } = world;
      await user.logIn(url);
      provider.before = ({ fields }) => fields.refresh_token && json(status, { error });
      assert.equal((await world.refresh()).error.code === "login_required", ends);
      await user.fails(ends ? 77 : 75, ends ? /bearerd login/ : /./, "token", url);
      if (ends) assert.equal(provider.refreshes.length, 1);
    });
  }
});

suite("lifetime", () => {
  const now = () => Math.floor(Date.now() / 1000);
  const jwt = (exp) => `e30.${Buffer.from(JSON.stringify({ exp })).toString("base64url")}.c2ln`;
  const NEVER = 3650 * 86_400;
  const lives = {
    "a text": [() => ({ expires_in: "900" }), 900],
    "the token's earlier end": [() => ({ access_token: jwt(now() + 900) }), 900],
    "the reply's earlier end": [() => ({ access_token: jwt(now() + 9000) }), 3600],
    "the token's end alone": [() => ({ access_token: jwt(now() + 9000), expires_in: null }), 9000],
    "a date": [() => ({ expires_at: new Date(Date.now() + 900_000).toISOString() }), 900],
    "a zero": [() => ({ expires_in: 0 }), NEVER],
    "no end and no refresh token": [() => ({ expires_in: undefined, refresh_token: null }), NEVER],
  };
  for (const [name, [fields, seconds]] of Object.entries(lives)) {
    habit(`${name} gives ${seconds} s`, async ({ user, provider, url }) => {
      const began = now();
      provider.issued = fields();
      await user.logIn(url);
      await user.output("restart");
      const { expires_at } = await user.ask({ op: "token", account: url });
      assert.ok(began + seconds - 5 <= expires_at && expires_at <= now() + seconds, expires_at);
      const { state, last_error } = await user.account();
      assert.deepEqual([state, last_error, provider.refreshes], ["ready", null, []]);
    });
  }
});
