// The authenticated fetch keeps to the call budget.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { QUOTE, QUOTE_PATH, serve, setUp } from "./support/real.js";
import { examples, playing } from "./support/scripted.js";

test("forty calls and a resend stay within the sandbox's limit", async (t) => {
  const { home, client } = await setUp(t);
  const limited = home.spawn(["sandbox", "--limits", "--lifetime", "3600"]);
  for await (const line of createInterface(limited.stdout)) {
    home.env.LS_BASEURL = line.split("LS_BASEURL=")[1];
    if (home.env.LS_BASEURL) break;
  }
  const call = client.authenticatedFetch("ls");
  const code = async () => (await (await call(QUOTE_PATH, QUOTE)).json()).rsp_cd;
  assert.deepEqual(await Promise.all(Array.from({ length: 40 }, code)), Array(40).fill("00000"));
  await home.rival();
  assert.equal(await code(), "00000");
  // A delay after a turn can still make a call too fast, and that one takes another turn.
  const { too_fast } = await home.stats();
  const { calls } = (await client.status()).accounts[0];
  assert.deepEqual([calls.granted, calls.waited > 0], [42 + too_fast, true]);
});

test("a call that is aborted in the queue is never sent", async (t) => {
  const { home, client } = await setUp(t);
  await home.run(["start"]);
  writeFileSync(join(home.env.BEARERD_HOME, "config.toml"), "[limits.ls]\nt1102 = 0.25");
  const call = client.authenticatedFetch("ls");
  await call(QUOTE_PATH, QUOTE);
  const signal = AbortSignal.timeout(100);
  await assert.rejects(call(QUOTE_PATH, { ...QUOTE, signal }), { name: "TimeoutError" });
  await call(QUOTE_PATH, QUOTE);
  assert.equal((await home.stats()).data_calls, 2);
});

test("the daemon is shown no query, and only the headers that it lists", async (t) => {
  const { token, pace_request: pace, unknown_fields: unpaced } = examples;
  const { client, requests } = await playing(t, token, pace, unpaced);
  const { origin } = await serve(t, (_, response) => response.writeHead(204).end());
  const call = client.authenticatedFetch("ls", { allowOrigins: [origin] });
  const init = { method: "post", headers: { TR_CD: "t1102", appsecret: "hidden" } };
  await call(`${origin}${QUOTE_PATH}?key=hidden`, init);
  await call(`${origin}${QUOTE_PATH}`, init);
  assert.deepEqual(requests, [token.request, pace.request, unpaced.request]);
});
