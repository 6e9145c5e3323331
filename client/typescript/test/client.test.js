// Tokens, slots and watching, against the real daemon.

import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { Client } from "bearerd";
import { BEARERD, runScript, setUp } from "./support/real.js";

const times = (count, work) => Promise.all(Array.from({ length: count }, (_, n) => work(n)));

test("a burst of callers shares one issuance, through a crash and a rival", async (t) => {
  const { home, client } = await setUp(t);
  await assert.rejects(client.status(), { code: "no_daemon" });
  const [first, ...others] = new Set(await times(1000, () => client.token("ls")));
  assert.deepEqual(others, []);
  await home.killDaemon();
  assert.deepEqual(new Set(await times(100, () => client.token("ls"))), new Set([first]));
  assert.equal((await home.stats()).issuances, 1);

  await home.rival();
  const [second] = await times(20, () => client.refused("ls", first));
  assert.equal(await client.refused("ls", first), second);
  assert.equal(await client.token(), second);
  assert.ok(await home.accepts(`Bearer ${second}`));
  assert.equal((await home.stats()).issuances, 3);
  assert.deepEqual((await client.status()).accounts[0].names, ["ls"]);
});

test("each caller takes a turn of its own, even after a crash", async (t) => {
  const { home, client } = await setUp(t);
  const token = await client.pace("ls", "t1102");
  await home.killDaemon();
  writeFileSync(join(home.env.BEARERD_HOME, "config.toml"), "[limits.ls]\nCSPAT00601 = 0.01");
  assert.equal(await client.pace("ls", "t1102"), token);
  const outcomes = await times(3, () => client.pace("ls", "CSPAT00601").catch(({ code }) => code));
  assert.deepEqual(outcomes.sort(), [token, "rate_limited", "rate_limited"].sort());
  const { calls } = (await client.status()).accounts[0];
  assert.deepEqual(calls, { granted: 2, waited: 0, refused: 2, tooFast: 0 });
});

test("an order that waited for a frozen daemon gets no late turn", async (t) => {
  const { client } = await setUp(t);
  await client.token("ls");
  const { pid } = await client.status();
  process.kill(pid, "SIGSTOP");
  setTimeout(() => process.kill(pid, "SIGCONT"), 6000);
  await assert.rejects(client.pace("ls", "CSPAT00601"), { code: "rate_limited" });
});

test("a script ends by itself, with its connections kept", async (t) => {
  const { home } = await setUp(t);
  const source = `await bearerd.token("ls"); await bearerd.store("s").load();
    for await (const _ of bearerd.watch("ls")) break;
    console.log(await bearerd.token("ls"));`;
  const { code, stdout, stderr } = await runScript(home, source, {
    BEARERD_BIN: ` "${BEARERD}"\r`,
  });
  assert.equal(code, 0, stderr);
  assert.ok(await home.accepts(`Bearer ${stdout.trim()}`));
});

test("tasks, threads and aborted calls get only their own replies", async (t) => {
  const { home, client } = await setUp(t);
  const workerData = { env: home.env, token: await client.token("ls"), program: BEARERD };
  const script = new URL("support/worker.js", import.meta.url);
  const counts = await times(4, () => once(new Worker(script, { workerData }), "message"));
  assert.deepEqual(counts.flat(), [200, 200, 200, 200]);
});

test("a slot keeps any text through a crash, and refuses what it cannot keep", async (t) => {
  const { home, client } = await setUp(t);
  const [slot, text] = [client.store("--a slot"), "토큰😀\0\r\n".repeat(9000)];
  assert.equal(await slot.load(), undefined);
  await Promise.all([slot.save("older"), client.store("--a slot").save(text)]);
  await home.killDaemon();
  for (const bad of ["x".repeat(200_000), "x".repeat(2_000_000), "\ud800", null, {}]) {
    await assert.rejects(slot.save(bad), { code: "bad_request" });
  }
  assert.equal(await slot.load(), text);
  await slot.save("");
  assert.equal(await slot.load(), "");
  await slot.save(undefined);
  assert.equal(await slot.load(), undefined);
});

test("a watch outlives a crash, repeats no token, and ends on abort", async (t) => {
  const { home, client } = await setUp(t);
  const abort = new AbortController();
  const tokens = client.watch("ls", abort);
  let current = (await tokens.next()).value;
  for (const trouble of [() => {}, () => home.killDaemon()]) {
    const next = tokens.next();
    await trouble();
    const replacement = await client.refused("ls", current);
    current = (await next).value;
    assert.equal(current.accessToken, replacement);
  }
  const waiting = tokens.next();
  abort.abort(new Error("enough"));
  await assert.rejects(waiting, /enough/);
});

test("wrong keys and wrong names are typed errors", async (t) => {
  const { home, client } = await setUp(t);
  home.env.LS_APPSECRETKEY = "a-wrong-secret";
  await assert.rejects(client.token("ls"), { code: "bad_credentials", issuerCode: "IGW00105" });
  await assert.rejects(client.watch("ls").next(), { code: "bad_credentials" });
  await assert.rejects(client.token("--help"), { code: "unknown_account" });
  for (const name of ["", "l\0s", 7, "x".repeat(1e6)]) {
    await assert.rejects(client.token(name), { code: "bad_request" });
  }
  await assert.rejects(client.refused("ls"), { code: "bad_request" });
  assert.throws(() => new Client({ timeout: Number.NaN }), { code: "bad_setup" });
});

test("a missing, broken or hung binary is a clear error", async (t) => {
  const { home } = await setUp(t);
  const ask = (options) => new Client({ env: home.env, ...options }).token("ls");
  const env = { ...home.env, PATH: home.folder };
  await assert.rejects(ask({ env }), { code: "bad_setup", message: /ENOENT.*BEARERD_BIN/ });
  const program = join(home.root, "other");
  writeFileSync(program, "#!/bin/sh\necho no such flag >&2; exit 2", { mode: 0o700 });
  await assert.rejects(ask({ program }), { code: "bad_setup", message: /exit 2: no such flag/ });
  writeFileSync(program, "#!/bin/sh\nexec sleep 600");
  await assert.rejects(ask({ program, timeout: 100 }), { code: "no_answer", message: /0.2 s/ });
});

test("a frozen daemon is a clear error, and its late replies go to nobody", async (t) => {
  const { home, client } = await setUp(t, { timeout: 4000 });
  await home.run(["token"]);
  const token = await client.token("ls");
  const pid = await home.daemonPid();
  process.kill(pid, "SIGSTOP");
  try {
    const cold = new Client({ program: BEARERD, env: home.env, timeout: 500 });
    await Promise.all([
      assert.rejects(client.status(), { code: "no_answer", message: /in 4 s/ }),
      assert.rejects(cold.token("ls"), { code: "no_answer" }),
    ]);
  } finally {
    process.kill(pid, "SIGCONT");
  }
  assert.equal(await client.token("ls"), token);
});
