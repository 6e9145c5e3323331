// `BEARERD_SOCKET`: the client needs no program, starts nothing, and outlasts an outage.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";
import { Client } from "bearerd";
import { setUp } from "./support/real.js";
import { examples, lines, scripted } from "./support/scripted.js";

const LATER = { code: "busy", retryAfter: 1, message: /BEARERD_SOCKET names; try later/ };

/** A running daemon, and a maker of clients that have its keys and no program. */
async function farSide(t) {
  const { home, client: near } = await setUp(t);
  const token = await near.tokenInfo("ls");
  const { endpoint } = await near.status();
  const env = { ...home.env, BEARERD_SOCKET: ` "${endpoint}" ` };
  const far = (variables) => new Client({ program: "/nowhere", env: { ...env, ...variables } });
  return { home, token, endpoint, far };
}

test("a client tries later, and carries on", async (t) => {
  const { home, token, far } = await farSide(t);
  const client = far();
  const watch = client.watch("ls");
  assert.equal((await watch.next()).value.accessToken, token.accessToken);
  await client.store("slot").save("text");
  await home.run(["stop"]);
  const next = watch.next();
  const calls = [client.token("ls"), client.status(), client.store("slot").load()];
  await Promise.all(calls.map((call) => assert.rejects(call, LATER)));
  await home.run(["revoke", "ls"]);
  assert.equal((await next).value.accessToken, await client.pace("ls", "t1102"));
  await watch.return();
  assert.equal(await client.store("slot").load(), "text");
  await assert.rejects(client.token("ls:other"), /daemon's side/);
});

test("a forwarder that accepts and closes means try later", async (t) => {
  const { endpoint, far } = await farSide(t);
  const server = createServer((socket) => socket.destroy());
  await once(server.listen(`${endpoint}2`), "listening");
  t.after(() => server.close());
  await assert.rejects(far({ BEARERD_SOCKET: `${endpoint}2` }).token("ls"), LATER);
});

for (const account of ["ls", undefined]) {
  test(`a wrong variable is named, for the name ${account}`, async (t) => {
    const { token, far } = await farSide(t);
    const gateway = { LS_BASEURL: "http://127.0.0.1:1", LS_APPKEY: "other" };
    const LS_MARKET = token.market === "virtual" ? "real" : "paper";
    for (const [name, value] of Object.entries({ ...gateway, LS_MARKET, BEARERD_SOCKET: "a" })) {
      const expected = { code: "bad_setup", message: new RegExp(`^${name} `) };
      await assert.rejects(far({ [name]: value }).token(account), expected);
    }
    const wrapped = far({ ...gateway, BEARERD_STAND_INS: `other=${token.id} ` });
    assert.equal(await wrapped.token(account), token.accessToken);
  });
}

test("a read-only run gives a stand-in and no slot", async (t) => {
  const { home } = await setUp(t);
  const script = `import { Client } from "${import.meta.resolve("bearerd")}";
    const client = new Client();
    console.log(await client.token("ls"), await client.store("a").load().catch(String));`;
  const program = [process.execPath, "--input-type=module", "--eval", script];
  const { stdout } = await home.run(["run", "--read-only", "--", ...program]);
  assert.match(stdout, /^bearerd-read-only-\S+ BearerdError: .*read-only/);
});

test("a clock that differs changes nothing", async (t) => {
  const { far } = await farSide(t);
  const now = Date.now;
  const { expiresAt } = await far().tokenInfo("ls");
  for (const skew of [-7200, 300]) {
    const clock = t.mock.method(Date, "now", () => now() + 1000 * skew);
    const token = await far().tokenInfo("ls");
    assert.equal(await far().pace("ls", "CSPAT00601"), token.accessToken);
    assert.ok(Math.abs(token.expiresAt - expiresAt - skew) < 60);
    clock.mock.restore();
  }
});

test("a sleep before the reply is read does not lengthen the token", async (t) => {
  const now = Date.now;
  const { endpoint, first } = await scripted(t, (_, socket) => {
    t.mock.method(Date, "now", () => now() + 7_200_000);
    socket.write(lines({ ...examples.command.reply, expires_in: 3600 }));
  });
  const client = new Client({ env: { BEARERD_SOCKET: endpoint } });
  assert.ok((await client.tokenInfo(first.id)).expiresAt <= now() / 1000 + 3602);
});
