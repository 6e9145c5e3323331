import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { Authority } from "./support/authority.js";
import { scenario, suite } from "./support/world.js";

const SECRET = "a secret: with+odd/characters%20in it";
const keys = generateKeyPairSync("ec", { namedCurve: "P-256" });
const machine = { grant_types: ["client_credentials"], response_types: [], redirect_uris: [] };
const clients = [
  { ...machine, client_id: "robot", client_secret: SECRET },
  {
    ...machine,
    client_id: "signer",
    token_endpoint_auth_method: "private_key_jwt",
    jwks: { keys: [keys.publicKey.export({ format: "jwk" })] },
  },
  {
    client_id: "fixed",
    client_secret: SECRET,
    application_type: "native",
    grant_types: ["authorization_code", "refresh_token"],
    redirect_uris: ["http://localhost/back"],
  },
];
const ROBOT = 'machine = true\nclient_id = "robot"\nclient_secret_variable = "ROBOT"';

/** A scenario whose server knows the clients above. */
function withClients(name, body) {
  const watched = (world) => {
    world.authority.secrets.push(SECRET);
    return body(world);
  };
  scenario(name, watched, { clients });
}

suite("settings", () => {
  withClients("a machine client with a secret needs no login", async (world) => {
    const { user, authority, url } = world;
    user.configure(url, ROBOT);
    user.environment.ROBOT = SECRET;
    assert.equal((await world.workingToken()).clientId, "robot");
    assert.ok((await world.refresh()).ok);
    assert.equal(authority.grants("client_credentials").length, 2);
    assert.deepEqual(user.tabs, []);
    await user.output("stop");
    assert.ok(!user.read("credentials.db").includes(SECRET));
  });

  withClients("a machine client signs with ES256", async (world) => {
    const { user, url } = world;
    user.configure(url, 'machine = true\nclient_id = "signer"\nprivate_key_variable = "PEM"');
    const pem = keys.privateKey.export({ format: "pem", type: "pkcs8" });
    user.environment.PEM = pem.replaceAll("\n", "\\n");
    assert.equal((await world.workingToken()).clientId, "signer");
    assert.ok((await world.refresh()).ok);
  });

  withClients("a missing or wrong secret is named, and a restart mends it", async (world) => {
    const { user, authority, url } = world;
    user.configure(url, ROBOT);
    await user.fails(78, /ROBOT.* not set.*bearerd restart/, "token", url);
    user.environment.ROBOT = "not the right secret";
    await user.output("restart");
    await user.fails(78, /invalid_client/, "token", url);
    await user.fails(78, /invalid_client/, "token", url);
    assert.equal(authority.to("/token").length, 1);
    user.environment.ROBOT = SECRET;
    await user.output("restart");
    await world.workingToken();
  });

  for (const restart of [false, true]) {
    withClients(`a mended setting counts at once, restart: ${restart}`, async (world) => {
      const { user, authority, url } = world;
      user.environment.ROBOT = SECRET;
      authority.faults["/token"] = async ({ fields }, forward) =>
        fields.resource ? { status: 400, body: '{"error":"invalid_target"}' } : forward();
      user.configure(url, ROBOT);
      await user.fails(78, /set `resource = false`/, "token", url);
      user.configure(url, `${ROBOT}\nresource = false`);
      if (restart) await user.output("restart");
      await world.workingToken();
    });
  }

  withClients("a restart without the secret keeps the login and the secret", async (world) => {
    const { user, url } = world;
    user.configure(url, ROBOT);
    user.environment.ROBOT = SECRET;
    await world.workingToken();
    delete user.environment.ROBOT;
    await user.output("restart");
    assert.doesNotMatch(await user.output("status"), /not set/);
    await world.workingToken();
  });

  withClients("a fixed client's secret goes to no second issuer", async (world) => {
    const { t, user, resource, url } = world;
    user.configure(url, ROBOT);
    user.environment.ROBOT = SECRET;
    await world.workingToken();
    resource.authority = await Authority.start(t, url, { clients });
    await user.fails(78, /moved to another issuer/, "login", url);
    assert.deepEqual(resource.authority.to("/token"), []);
  });

  withClients("a fixed client, with its redirect, scopes and extras", async (world) => {
    const { user, authority, resource, url } = world;
    const settings = `client_id = "fixed"
      client_secret_variable = "FIXED"
      redirect_host = "localhost"
      redirect_path = "/back"
      scopes = ["write"]
      authorize_parameters = { login_hint = "a&b=c" }
      headers = { X-Team = "blue" }
      header_variables = { X-Pass = "PASS" }`;
    user.configure(url, settings);
    Object.assign(user.environment, { FIXED: SECRET, PASS: "sesame" });
    const { searchParams } = await user.logIn(url);
    assert.match(searchParams.get("redirect_uri"), /^http:\/\/localhost:\d+\/back$/);
    assert.equal(searchParams.get("login_hint"), "a&b=c");
    assert.ok((await world.refresh()).ok);
    assert.equal((await world.workingToken()).scope, "write");
    assert.deepEqual(authority.to("/reg"), []);
    const { headers } = resource.requests[0];
    assert.deepEqual([headers["x-team"], headers["x-pass"]], ["blue", "sesame"]);
    assert.ok(authority.requests.every(({ headers }) => !headers["x-team"] && !headers["x-pass"]));
  });

  for (const wanted of [false, "https://api.example.test/"]) {
    scenario(`resource = ${wanted}`, async ({ user, authority, url, refresh }) => {
      user.configure(url, `resource = ${JSON.stringify(wanted)}`);
      authority.resource = wanted || url;
      await user.logIn(url);
      await user.output("restart");
      assert.ok((await refresh()).ok);
      for (const { fields } of [...authority.to("/auth"), ...authority.to("/token")]) {
        assert.equal(fields.resource, wanted || undefined);
      }
    });
  }

  scenario("issuer replaces the one that the server names", async (world) => {
    const { user, authority, resource, url } = world;
    resource.metadata.authorization_servers = [`${resource.origin}/nothing`];
    await user.fails(78, /set `issuer`/, "login", url);
    user.configure(url, `issuer = "${authority.origin}"`);
    await user.logIn(url);
  });

  scenario("a mistake is reported with its line", async ({ user, url }) => {
    user.configure(url, '\nclient_secret = "written here"');
    await user.fails(78, /config\.toml, line 3/, "login", url);
    assert.ok(!user.heard.includes("written here"));
  });
});
