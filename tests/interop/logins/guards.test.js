// Every address here is one of the test's own servers. The "remote" one is behind its own proxy.

import assert from "node:assert/strict";
import { createServer as createHttpServer } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { join } from "node:path";
import { listen, serve } from "./support/http.js";
import { visit } from "./support/user.js";
import { scenario, suite } from "./support/world.js";

const REMOTE = "mcp.example.test";

function changeMetadata(authority, fields) {
  for (const name of ["oauth-authorization-server", "openid-configuration"]) {
    authority.rewrite(`/.well-known/${name}`, (metadata) => Object.assign(metadata, fields));
  }
}

/** Serves the MCP server as `https://REMOTE/mcp`, and gives the settings that lead there. */
async function makeRemote({ t, user, resource }) {
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(user.folder, name));
  const made = await user.spawn("openssl", [
    ..."req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split(" "),
    ...["-subj", `/CN=${REMOTE}`, "-keyout", key, "-out", cert],
    ...["-addext", `subjectAltName=DNS:${REMOTE}`, "-addext", "basicConstraints=CA:FALSE"],
  ]).done;
  assert.equal(made.code, 0, made.err);
  const identity = { key: user.read("key.pem"), cert: user.read("cert.pem") };
  const tls = createHttpsServer(identity, resource.handle.bind(resource));
  const proxy = createHttpServer().on("connect", (_, socket) => {
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    tls.emit("connection", socket);
  });
  resource.url = `https://${REMOTE}/mcp`;
  return { proxy: `proxy = "${(await listen(t, proxy)).origin}"`, root: `ca_file = "${cert}"` };
}

suite("guards", () => {
  const unfit = [
    ["no PKCE", { code_challenge_methods_supported: undefined }, /PKCE/],
    ["only plain PKCE", { code_challenge_methods_supported: ["plain"] }, /PKCE/],
    ["another issuer", { issuer: "\u001b[2Jelsewhere" }, /another issuer/],
    ["a login page that is no web page", { authorization_endpoint: "about:blank" }, /not an https/],
  ];
  for (const [name, fields, message] of unfit) {
    scenario(`metadata with ${name} is refused`, async ({ user, authority, url }) => {
      changeMetadata(authority, fields);
      await user.fails(78, message, "login", url);
      assert.deepEqual([user.tabs, authority.to("/reg")], [[], []]);
      assert.ok(!user.heard.includes("\u001b"));
    });
  }

  scenario("metadata for another resource is refused", async ({ user, resource, url }) => {
    resource.metadata.resource = `${resource.origin}/m`;
    await user.fails(78, /another resource/, "login", url);
  });

  for (const issuer of ["missing", "wrong"]) {
    scenario(`a code with a ${issuer} iss is not used`, async ({ user, authority, url }) => {
      const login = user.start("login", url);
      const { url: back } = await visit(await user.tab(0), /callback/);
      back.searchParams.delete("iss");
      if (issuer === "wrong") back.searchParams.set("iss", `${authority.origin}/`);
      assert.equal((await visit(back)).status, 400);
      assert.equal((await login.done).code, 78);
      assert.deepEqual(authority.to("/token"), []);
    });
  }

  scenario("a wrong state neither makes nor ends the login", async ({ user, authority, url }) => {
    const login = user.start("login", url);
    const { url: back } = await visit(await user.tab(0), /callback/);
    assert.equal((await visit(String(back).replace("state=", "state=x"))).status, 400);
    assert.deepEqual(authority.to("/token"), []);
    assert.equal((await visit(back)).status, 200);
    assert.equal((await login.done).code, 0);
  });

  scenario("a credential follows no redirect", async ({ t, user, authority, url, refresh }) => {
    let followed = false;
    const elsewhere = await serve(t, (_, response) => {
      followed = true;
      response.end();
    });
    await user.logIn(url);
    const headers = { location: elsewhere.origin };
    authority.faults["/token"] = async () => ({ status: 307, headers });
    assert.match((await refresh()).error.message, /redirect/);
    assert.equal(followed, false);
  });

  scenario("a remote server may not send us to this machine, or to plain http", async (world) => {
    const { user, authority, resource } = world;
    const { proxy, root } = await makeRemote(world);
    user.configure(resource.url, proxy);
    await user.fails(75, /certificate/, "login", resource.url);
    user.configure(resource.url, `${proxy}\n${root}`);
    for (const [issuer, message] of [
      [authority.origin, /a local address/],
      [`https://localhost:${authority.port}`, /a local address/],
      [`http://${REMOTE}`, /not an https URL/],
    ]) {
      resource.metadata.authorization_servers = [issuer];
      await user.fails(78, message, "login", resource.url);
    }
    assert.deepEqual(authority.requests, []);

    user.configure(resource.url, `${proxy}\n${root}\nissuer = "${authority.origin}"`);
    authority.resource = resource.url;
    await user.logIn(resource.url);
  });
});
