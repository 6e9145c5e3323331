// The ways in which real servers describe themselves, up to the opening of a tab.

import assert from "node:assert/strict";
import {
  advisedSettings,
  habit,
  json,
  OAUTH,
  OPENID,
  page,
  RESOURCE,
  redirect,
} from "./support/provider.js";
import { visit } from "./support/user.js";
import { suite } from "./support/world.js";

suite("PKCE", () => {
  habit("an OpenID document need not list it", async ({ provider, works }) => {
    provider.publishAt(provider.issuer + OPENID);
    delete provider.metadata.code_challenge_methods_supported;
    assert.equal((await works()).code_challenge_method, "S256");
  });

  habit("a list without S256 is refused, with advice that works", async (world) => {
    world.provider.publishAt(world.provider.issuer + OPENID);
    world.provider.metadata.code_challenge_methods_supported = ["plain"];
    world.user.configure(world.url, advisedSettings(await world.refusal()));
    await world.works();
  });
});

suite("issuer", () => {
  habit("a trailing slash makes no other issuer", async ({ provider, works }) => {
    provider.resource.authorization_servers = [`${provider.issuer}/`];
    provider.redirected.iss = provider.issuer;
    await works();
  });

  for (const isOwn of [true, false]) {
    habit(`{tenantid} stands for a tenant, at its own host: ${isOwn}`, async (world) => {
      const { user, provider, url } = world;
      provider.resource.authorization_servers = [`${provider.issuer}/organizations/v2.0`];
      provider.publishAt(`${provider.issuer}/organizations/v2.0${OPENID}`);
      provider.metadata.issuer = `${provider.issuer}/{tenantid}/v2.0`;
      provider.redirected.iss = `${isOwn ? provider.issuer : provider.elsewhere}/1234/v2.0`;
      if (isOwn) return world.works();
      const login = user.start("login", url);
      await visit(await user.tab(0));
      assert.equal((await login.done).code, 78);
      assert.deepEqual(provider.to("/token"), []);
    });
  }

  const others = {
    "that publishes nothing": (provider) => {
      provider.metadata.issuer = provider.elsewhere;
    },
    "whose own document is for another purpose": ({ metadata, documents, elsewhere: issuer }) => {
      Object.assign(metadata, { issuer, token_endpoint: `${issuer}/token` });
      documents[issuer + OPENID] = { ...metadata, token_endpoint: `${issuer}/sign-in` };
    },
    "at a server without resource metadata": (provider) => {
      provider.challenge = "Bearer";
      provider.documents = { [provider.origin + OAUTH]: provider.metadata };
    },
  };
  for (const [name, arrange] of Object.entries(others)) {
    habit(`another issuer ${name} is refused, with advice that works`, async (world) => {
      arrange(world.provider);
      const [, issuer] = (await world.refusal()).match(/another issuer, (\S+);/);
      world.user.configure(world.url, `issuer = "${issuer}"`);
      await world.works();
    });
  }

  habit("a server cannot give the chosen issuer a token endpoint of its own", async (world) => {
    const { user, provider, url } = world;
    provider.resource.authorization_servers = [provider.elsewhere];
    const token_endpoint = `${provider.elsewhere}/taken`;
    provider.documents[provider.elsewhere + OAUTH] = { ...provider.metadata, token_endpoint };
    user.configure(url, `issuer = "${provider.issuer}"`);
    await world.works();
    assert.deepEqual(provider.to("/taken"), []);
  });
});

suite("discovery", () => {
  const wrong = {
    "a 500": () => ({ status: 500 }),
    "a long web page": () => page(200, "<p>".repeat(50_000)),
    "an error in a 200": () => json(200, { error: "not_found" }),
    "an endless redirect": (url) => redirect(url, {}),
    "a redirect to no web address": () => redirect("about:blank", {}),
    "another's document": (_, { metadata, elsewhere }) =>
      json(200, { ...metadata, issuer: elsewhere, resource: elsewhere }),
  };
  for (const [name, reply] of Object.entries(wrong)) {
    habit(`${name} does not hide the next candidate`, async ({ provider, works }) => {
      provider.publishAt(provider.issuer + OPENID);
      provider.documents[provider.origin + RESOURCE] = provider.resource;
      provider.before = ({ url, path }) =>
        [OAUTH, `${RESOURCE}/mcp`].includes(path) && reply(url, provider);
      await works();
    });
  }

  habit("fields of odd types do not void a document", async ({ provider, url, works }) => {
    Object.assign(provider.resource, {
      resource: [provider.elsewhere, url],
      authorization_servers: provider.issuer,
      scopes_supported: "read write",
    });
    Object.assign(provider.metadata, {
      scopes_supported: [null, 7],
      revocation_endpoint: false,
      code_challenge_methods_supported: "S256",
      client_id_metadata_document_supported: "no",
    });
    const { scope, resource } = await works();
    assert.deepEqual([scope, resource], ["read write", url]);
  });

  habit("a second authorization server stands in for a first that is none", async (world) => {
    world.provider.resource.authorization_servers.unshift(world.provider.elsewhere);
    await world.works();
  });

  for (const path of [RESOURCE, OAUTH]) {
    habit(`a failure of ${path} leads to no guessed endpoint`, async ({ provider, refusal }) => {
      Object.assign(provider, { challenge: "Bearer", documents: {} });
      provider.before = (request) => request.path === path && { status: 503 };
      await refusal(75);
      assert.deepEqual(provider.to("/register"), []);
    });
  }

  habit("endpoints by hand log in to a plain API", async (world) => {
    const { user, provider, url } = world;
    provider.before = (request) => !request.url.startsWith(provider.issuer) && { status: 404 };
    provider.documents = {};
    provider.redirected.iss = provider.elsewhere;
    assert.match(await world.refusal(), /`authorization_endpoint` and `token_endpoint`/);
    const { authorization_endpoint, token_endpoint } = provider.metadata;
    const settings = `client_id = "mine"\nauthorization_endpoint = "${authorization_endpoint}"`;
    user.configure(url, settings);
    assert.match(await world.refusal(), /line 3: .*need both/);
    user.configure(url, `${settings}\ntoken_endpoint = "${token_endpoint}"`);
    await world.works();

    user.configure(url, `${settings}\ntoken_endpoint = "${provider.elsewhere}/token"`);
    assert.match((await world.refresh()).error.message, /moved to another issuer/);
    assert.equal(provider.refreshes.length, 1);
  });

  habit("an issuer logs in to a plain API", async ({ user, provider, url, works }) => {
    provider.before = (request) => request.url.startsWith(provider.origin) && { status: 404 };
    user.configure(url, `issuer = "${provider.issuer}"`);
    await works();
  });
});

suite("before a tab opens", () => {
  const noServers = {
    "a 404": [() => json(404, { detail: "Not Found" }), /nothing at this URL/],
    "a web page": [() => page(200, "<p>"), /a web page/],
    "a static page": [({ method }) => page(method === "GET" ? 200 : 405, "<p>"), /a web page/],
    "a redirect": [({ url }) => redirect(`${url}/home`, {}), /only redirects/],
  };
  for (const [name, [reply, message]] of Object.entries(noServers)) {
    habit(`${name} does not log in`, async ({ provider, refusal }) => {
      provider.before = (request) => request.path === "/mcp" && reply(request);
      assert.match(await refusal(), message);
      assert.deepEqual(provider.to("/register"), []);
    });
  }

  const pings = {
    "takes only GET": { status: 404 },
    "knows no ping": json(404, { jsonrpc: "2.0", id: 0, error: { code: -32601, message: "" } }),
  };
  for (const [name, reply] of Object.entries(pings)) {
    habit(`a server that ${name} logs in`, async ({ provider, works }) => {
      provider.before = ({ fields }) => fields.method === "ping" && reply;
      await works();
    });
  }

  const refusals = {
    "a page": page(400, "<p>Invalid parameter: redirect_uri</p>"),
    JSON: json(400, { error: "invalid_request" }),
    "a redirect": redirect("/error", { error: "redirect_mismatch" }),
  };
  for (const [name, reply] of Object.entries(refusals)) {
    habit(`a redirect URI that is refused by ${name} is told, with advice`, async (world) => {
      const { user, provider, url } = world;
      let registered;
      provider.before = ({ path, fields }) =>
        path === "/authorize" && fields.redirect_uri !== registered && reply;
      user.configure(url, 'client_id = "mine"');
      const message = await world.refusal();
      [, registered] = message.match(/redirect URI (http\S+),/);
      user.configure(url, `client_id = "mine"\n${advisedSettings(message)}`);
      await world.works();
    });
  }

  habit("a page that turns away programs stops no login", async ({ user, provider, ...world }) => {
    provider.before = ({ path, headers }) =>
      path === "/authorize" && /bearerd/.test(headers["user-agent"]) && page(400, "Use a browser");
    user.configure(world.url, 'client_id = "mine"');
    await world.works();
    const [trial, real] = provider.to("/authorize").map(({ fields }) => fields);
    assert.notEqual(trial.state, real.state);
    assert.notEqual(trial.code_challenge, real.code_challenge);
  });
});
