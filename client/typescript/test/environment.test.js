// A client follows its variables, and what was kept never changes account.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { Client } from "bearerd";
import { SandboxHome } from "../../../tests/interop/support/sandbox.js";
import { BEARERD, QUOTE, QUOTE_PATH, runScript } from "./support/real.js";

/** The variables of LS in `env`, or with `wanted` false the others. */
const ofLs = (env, wanted = true) =>
  Object.fromEntries(Object.entries(env).filter(([name]) => name.startsWith("LS_") === wanted));

/** A daemon with a real account, a client with no keys, and a second sandbox. */
async function keyless(t) {
  const [real, paper] = [await SandboxHome.during(t), await SandboxHome.during(t)];
  real.env.LS_MARKET = "real";
  await real.run(["token"]);
  const env = ofLs(real.env, false);
  const usePaper = () => Object.assign(env, ofLs(paper.env));
  return { real, paper, env, usePaper, client: new Client({ program: BEARERD, env }) };
}

for (const name of ["ls", undefined]) {
  test(`keys that are added or removed count at once, for the name ${name}`, async (t) => {
    const { real, paper, env, usePaper, client } = await keyless(t);
    assert.equal((await client.tokenInfo(name)).origin, real.env.LS_BASEURL);
    usePaper();
    assert.ok(await paper.accepts(`Bearer ${await client.pace(name, "t1102")}`));
    assert.equal((await client.tokenInfo(name)).origin, paper.env.LS_BASEURL);
    for (const variable in ofLs(env)) delete env[variable];
    await assert.rejects(client.token(name), { code: "ambiguous_account" });
  });
}

test("the shared client follows process.env", async (t) => {
  const { real, paper } = await keyless(t);
  const source = `await bearerd.token("ls");
    Object.assign(process.env, ${JSON.stringify(ofLs(paper.env))});
    console.log((await bearerd.tokenInfo("ls")).origin);`;
  assert.equal((await runScript(real, source)).stdout.trim(), paper.env.LS_BASEURL);
});

test("a market, a base URL or a home that is set later counts", async (t) => {
  const { real, paper, env, client } = await keyless(t);
  const { id } = await client.tokenInfo("ls");
  for (const variable of ["LS_MARKET", "LS_BASEURL"]) {
    for (const name of ["ls", id, undefined]) {
      await client.token(name);
      env[variable] = paper.env[variable];
      await assert.rejects(client.token(name), { message: new RegExp(variable) });
      delete env[variable];
    }
  }
  env.BEARERD_HOME = join(real.root, "other");
  await assert.rejects(client.status(), { code: "no_daemon" });
});

test("a kept fetch, provider or watch uses neither account", async (t) => {
  const { real, paper, usePaper, client } = await keyless(t);
  const [kept, unused] = [client.authenticatedFetch("ls"), client.authenticatedFetch("ls")];
  const [provider, watch] = [client.authProvider("ls"), client.watch("ls")];
  const uses = [() => kept(QUOTE_PATH, QUOTE), () => provider.token(), () => watch.next()];
  for (const use of uses) await use();
  usePaper();
  for (const use of uses) await assert.rejects(use(), { code: "bad_setup", message: /began on/ });
  assert.ok((await unused(QUOTE_PATH, QUOTE)).ok);
  assert.deepEqual([(await real.stats()).data_calls, (await paper.stats()).data_calls], [1, 1]);
});
