import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { Authority } from "./support/authority.js";
import { until } from "./support/http.js";
import { kill, visit } from "./support/user.js";
import { scenario, suite } from "./support/world.js";

const redirectOf = (tab) => new URL(new URL(tab).searchParams.get("redirect_uri"));

suite("login", () => {
  scenario("a first login, from the error that asks for it to logout", async (world) => {
    const { user, authority, url } = world;
    await user.fails(77, new RegExp(`run \`bearerd login ${url}\``), "token", url);
    await user.fails(77, /not logged in/, "headers", url);
    assert.deepEqual([user.tabs, authority.requests], [[], []]);

    const tab = await user.logIn(` "${url}"\r`);
    assert.equal(tab.searchParams.get("scope"), "read offline_access");
    assert.equal(tab.searchParams.get("prompt"), "consent");
    assert.equal(tab.searchParams.get("code_challenge_method"), "S256");
    const { fields } = authority.to("/reg")[0];
    assert.deepEqual([fields.application_type, fields.scope], ["native", "read offline_access"]);
    await assert.rejects(fetch(redirectOf(tab)), "the redirect port is still open");

    const { jti: token } = await world.workingToken();
    await user.output("login", url);
    assert.equal(user.tabs.length, 1);
    await user.output("restart");
    const status = await user.output("status");
    assert.match(status, new RegExp(`ready .* ${url}`));
    assert.ok(!status.includes(token) && !user.read("bearerd.log").includes(token));

    await user.output("logout", url);
    assert.equal(await authority.inspect(token), undefined);
    assert.equal(await authority.provider.RefreshToken.find(authority.secrets.at(-1)), undefined);
    await user.output("restart");
    assert.equal(await user.account(), undefined);
    await user.fails(77, /not logged in/, "token", url);
  });

  scenario("logout says so if the server could not be told", async ({ user, authority, url }) => {
    await user.logIn(url);
    authority.down();
    await user.fails(0, /was not revoked/, "logout", url);
    await user.fails(0, /there was no login/, "logout", url);
  });

  scenario("five cold starts cause one registration and one tab", async (world) => {
    const { user, authority, url } = world;
    const logins = Array.from({ length: 5 }, () => user.start("login", url));
    await until("all to wait", () => logins.every(({ err }) => err.includes("log in at")));
    assert.equal((await user.account()).state, "logging_in");
    await visit(await user.tab(0));
    for (const login of logins) assert.equal((await login.done).code, 0, login.err);
    assert.deepEqual([authority.to("/reg").length, user.tabs.length], [1, 1]);
  });

  scenario("a login outlives its asker, and opens no second tab", async (world) => {
    const { user, url } = world;
    const first = user.start("login", url);
    const tab = await user.tab(0);
    await kill(first);
    const second = user.start("login", url);
    await until("the address", () => second.err.includes(tab));
    await kill(second);
    assert.equal((await visit(tab)).status, 200);
    await user.killDaemon();
    await world.workingToken();
    assert.equal(user.tabs.length, 1);
  });

  scenario("a daemon that is killed during a login gives a clear error", async ({ user, url }) => {
    const login = user.start("login", url);
    await user.tab(0);
    await user.killDaemon();
    assert.equal((await login.done).code, 77, login.err);
    assert.match(login.err, /run `bearerd login /);
    await user.logIn(url);
  });

  scenario("a busy redirect port gives another, unless it is fixed", async ({ t, user, url }) => {
    const { port } = redirectOf(await user.logIn(url));
    const squatter = createServer().listen(port, "127.0.0.1");
    t.after(() => squatter.close());
    await once(squatter, "listening");
    assert.notEqual(redirectOf(await user.logIn(url, "--scope", "write")).port, port);
    user.configure(url, `redirect_port = ${port}`);
    await user.fails(78, new RegExp(`redirect port ${port}`), "login", url, "--scope", "admin");
  });

  scenario("a registration is used again, until the server deletes it", async (world) => {
    const { user, authority, url } = world;
    const id = (await user.logIn(url)).searchParams.get("client_id");
    await world.endGrant();
    await user.logIn(url);
    assert.equal(authority.to("/reg").length, 1);

    await world.endGrant();
    await authority.provider.Client.adapter.destroy(id);
    const second = (await user.logIn(url)).searchParams.get("client_id");
    assert.deepEqual([authority.to("/reg").length, user.tabs.length], [2, 3]);

    // As a server that tells only a browser.
    authority.faults["/auth"] = async ({ headers }, forward) =>
      headers["user-agent"].includes("bearerd") ? { status: 403 } : forward();
    await world.endGrant();
    await authority.provider.Client.adapter.destroy(second);
    const stuck = user.start("login", url);
    assert.equal((await visit(await user.tab(3))).text, "invalid_client");
    await kill(stuck);
    await user.logIn(url);
    assert.equal(authority.to("/reg").length, 3);
  });

  scenario("a registration that a refresh finds deleted is replaced at once", async (world) => {
    const { user, authority, url } = world;
    const id = (await user.logIn(url)).searchParams.get("client_id");
    await authority.provider.Client.adapter.destroy(id);
    assert.equal((await world.refresh()).error.code, "login_required");
    assert.notEqual((await user.logIn(url)).searchParams.get("client_id"), id);
  });

  scenario("a registration whose secret has expired is replaced", async (world) => {
    const { user, authority, url } = world;
    authority.rewrite("/reg", (reply) => Object.assign(reply, { client_secret_expires_at: 1 }));
    await user.logIn(url);
    await world.endGrant();
    await user.logIn(url);
    assert.equal(authority.to("/reg").length, 2);
  });

  scenario("more scope is asked for together with the old", async (world) => {
    await world.user.logIn(world.url);
    await world.user.logIn(world.url, "--scope", "write");
    await world.refresh();
    assert.equal((await world.workingToken()).scope, "read write");
  });

  scenario("programs may begin three logins, and a person any number", async (world) => {
    const { user, authority, url } = world;
    const begin = () => user.ask({ op: "login", account: url, challenge: 'Bearer scope="write"' });
    await user.output("start");
    authority.denies = "no";
    for (let count = 0; count < 3; count++) {
      const { url: tab } = await begin();
      assert.equal(new URL(tab).searchParams.get("scope"), "write offline_access");
      await visit(tab);
    }
    assert.match((await begin()).error.message, /keeps asking for a login/);
    authority.denies = false;
    await user.logIn(url);
  });

  scenario("a server that moves to another issuer gets a new registration", async (world) => {
    const { t, user, resource, url } = world;
    await user.logIn(url);
    resource.authority = await Authority.start(t, url);
    await user.logIn(url);
    assert.ok(await resource.authority.inspect(await user.output("token", url)));
    assert.deepEqual([resource.authority.to("/reg").length, resource.authority.refreshes], [1, []]);
  });

  scenario("a label is a second login to the same server", async (world) => {
    const { user, authority, url } = world;
    await user.logIn(url);
    await user.fails(77, /--as work`/, "token", url, "--as", "work");
    authority.account = "bob";
    await user.logIn(url, "--as", "Work");
    assert.equal((await world.workingToken("--as", "work")).accountId, "bob");
    assert.match(await user.output("status"), /ready .*#work/);
    await user.output("logout", url, "--as", "work");
    assert.equal((await world.workingToken()).accountId, "alice");
  });

  scenario(
    "with no browser, the device grant is used",
    async (world) => {
      const { user, authority, url } = world;
      authority.rewrite("/device/auth", (reply) => Object.assign(reply, { interval: 1 }));
      delete user.environment.BROWSER;
      const login = user.start("login", url, "--no-browser");
      const [, code] = await until("a code", () => login.err.match(/enter (\S+)\n/));
      await until("a poll", () => authority.to("/token").length);
      await authority.approveDevice(code);
      assert.equal((await login.done).code, 0, login.err);
      assert.ok(await authority.inspect((await world.refresh()).access_token));
    },
    { device: true },
  );

  scenario("with no browser and no device grant, the redirect is pasted", async (world) => {
    const { user, url } = world;
    const login = user.start("login", url, "--no-browser");
    const [, address] = await until("the address", () => login.err.match(/log in at (\S+)\n/));
    login.stdin.write(`nonsense\n${address}\n`);
    await until("two hints", () => /whole address.*not the answer/s.test(login.err));
    login.stdin.write(`  "${(await visit(address, /callback/)).url}"\r\n`);
    assert.equal((await login.done).code, 0, login.err);
    await world.workingToken();
    assert.deepEqual(user.tabs, []);
  });
});
