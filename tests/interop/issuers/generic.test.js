// An [issuer.NAME] entry, against oidc-provider's client_credentials grant.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Authority } from "../logins/support/authority.js";
import { until } from "../logins/support/http.js";
import { finished, Home } from "../support/home.js";

const RESOURCE = "urn:acme:api";
// Both change when they are form-encoded, which client_secret_basic asks for.
const ID = "acme:robot";
const SECRET = "hush+/= %41:&of-the-robot";

async function scene(t, { method = "client_secret_basic", more = "" } = {}) {
  const client = {
    client_id: ID,
    client_secret: SECRET,
    token_endpoint_auth_method: method,
    grant_types: ["client_credentials"],
    response_types: [],
    scope: "read write",
  };
  const authority = await Authority.start(t, RESOURCE, { clients: [client] });
  const keys = { ACME_CLIENT_ID: ID, ACME_CLIENT_SECRET: SECRET };
  const home = Home.during(t, { ...keys, BEARERD_LOG: "trace" });
  const configure = (lines) =>
    home.configure(`[issuer.acme]
token_url = "${authority.origin}/token"
revocation_url = "${authority.origin}/token/revocation"
client_authentication = "${method}"
${lines}`);
  configure(more);
  const token = async (variables) => {
    const { code, stdout, stderr } = await home.run(["token", "acme"], variables);
    assert.equal(code, 0, stderr);
    return stdout.trim();
  };
  return { authority, home, configure, token };
}

for (const method of ["client_secret_basic", "client_secret_post"]) {
  test(`${method} gets one token for all, and revokes it`, async (t) => {
    const more = `scope = "read"\naudience = "acme"\nresource = "${RESOURCE}"`;
    const { authority, home, token } = await scene(t, { method, more });
    const [first, ...others] = new Set(await Promise.all([token(), token(), token()]));
    assert.deepEqual(others, []);
    assert.equal((await authority.inspect(first)).scope, "read");
    const [{ fields, headers }, ...again] = authority.to("/token");
    assert.deepEqual([fields.audience, fields.resource, again], ["acme", RESOURCE, []]);
    assert.equal("authorization" in headers, method === "client_secret_basic");

    assert.equal((await home.run(["revoke", "acme"])).code, 0);
    assert.equal(await authority.inspect(first), undefined);
    assert.ok(await authority.inspect(await token()));
    assert.ok(!home.log().includes("of-the-robot"));
  });
}

test("another scope is another token, through a key holder", async (t) => {
  const { authority, configure, token } = await scene(t, { more: 'scope = "read"' });
  await token();
  configure('scope = "write"');
  assert.equal((await authority.inspect(await token())).scope, "write");
});

test("a wrapped server gets the shared token at the entry's own path", async (t) => {
  const { authority, home, token } = await scene(t);
  const server = `
    const { ACME_BASE_URL, ACME_CLIENT_ID, ACME_CLIENT_SECRET } = process.env;
    const reply = await fetch(ACME_BASE_URL + "/token", {
      method: "POST",
      headers: { authorization: "Basic " + btoa(ACME_CLIENT_ID + ":" + ACME_CLIENT_SECRET) },
      body: new URLSearchParams({ grant_type: "client_credentials" }),
    });
    const authorization = "Bearer " + (await reply.json()).access_token;
    const { status } = await fetch(ACME_BASE_URL + "/jwks", { headers: { authorization } });
    console.log(status, ACME_CLIENT_SECRET);`;
  const { stdout, stderr } = await home.run(["run", "--", process.execPath, "-e", server]);
  assert.match(stdout, /^200 /, stderr);
  assert.ok(!stdout.includes(SECRET));
  assert.equal(authority.to("/jwks")[0].headers.authorization, `Bearer ${await token()}`);
  assert.equal(authority.to("/token").length, 1);
});

test("a wrong secret and a wrong scope each name what to correct", async (t) => {
  const { authority, home, configure } = await scene(t);
  const secret = await home.run(["token"], { ACME_CLIENT_SECRET: "wrong" });
  assert.equal(secret.code, 78);
  assert.match(secret.stderr, /invalid_client.*ACME_CLIENT_SECRET/);

  configure('scope = "admin"');
  const scope = await home.run(["token"]);
  assert.equal(scope.code, 78);
  assert.match(scope.stderr, /invalid_scope.*config\.toml/);
  assert.equal(authority.to("/token").length, 2);
});

test("a short token is renewed unasked, and a refused one replaced", async (t) => {
  const { authority, home, token } = await scene(t);
  authority.lifetime = 10;
  const first = await token();
  authority.lifetime = 3600;
  await until("the renewal", () => authority.to("/token").length === 2);
  const second = await until("the new token", async () => {
    const current = await token();
    return current !== first && current;
  });

  const report = home.spawn(["token", "--refused"]);
  report.stdin.end(second);
  const third = (await finished(report)).stdout.trim();
  assert.notEqual(third, second);
  assert.ok(await authority.inspect(third));
});
