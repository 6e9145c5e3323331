// A warm `token("ls")` beside a bare socket round trip to the same daemon, on one core. Linux only.
//
//   npm --prefix client/typescript run build
//   BEARERD_BIN=$PWD/target/release/bearerd node bench/clients/typescript.mjs

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { resolve } from "node:path";
import { Client } from "../../client/typescript/dist/index.js";

const ROUNDS = 300;
const WARM_UP_ROUNDS = 50;
const CALLS = 100;

assert.ok(process.env.BEARERD_BIN, "set BEARERD_BIN to a release build of bearerd");
const program = resolve(process.env.BEARERD_BIN);
process.env.BEARERD_BIN = program;
const { SandboxHome } = await import("../../tests/interop/support/sandbox.js");

/** Pins this process, and so the daemon that it starts. */
function pinToOneCore() {
  const [, core] = readFileSync("/proc/self/status", "utf8").match(/Cpus_allowed_list:\s*(\d+)/);
  execFileSync("taskset", ["--all-tasks", "--cpu-list", "--pid", core, String(process.pid)]);
}

/** The least that Node can do: one write, one read that skips the stream, one parse. */
function bareRoundTrip(path, account) {
  const request = Buffer.from(`${JSON.stringify({ v: 1, op: "token", account })}\n`);
  const buffer = Buffer.alloc(16384);
  let answer;
  const callback = (length) => answer(JSON.parse(buffer.toString("utf8", 0, length)).access_token);
  const socket = connect({ path, onread: { buffer, callback } });
  const ask = () =>
    new Promise((resolve) => {
      answer = resolve;
      socket.write(request);
    });
  return { ask, socket };
}

/** Microseconds a call. */
async function time(ask, expected) {
  const start = performance.now();
  for (let call = 0; call < CALLS; call++) {
    if ((await ask()) !== expected) throw new Error("a wrong reply");
  }
  return ((performance.now() - start) * 1000) / CALLS;
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

pinToOneCore();
const home = await SandboxHome.start();
try {
  const client = new Client({ program, env: home.env });
  const { id, accessToken } = await client.tokenInfo("ls");
  const bare = bareRoundTrip((await client.status()).endpoint, id);
  const rounds = [];
  for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
    const times = [
      await time(bare.ask, accessToken),
      await time(() => client.token("ls"), accessToken),
    ];
    if (round >= 0) rounds.push(times);
  }
  bare.socket.destroy();
  const { fetches } = (await client.status()).accounts[0];
  assert.equal(fetches, 1 + 2 * CALLS * (WARM_UP_ROUNDS + ROUNDS), "every call reaches the daemon");
  const [floor, ours] = [0, 1].map((side) => median(rounds.map((times) => times[side])).toFixed(1));
  const ratio = median(rounds.map(([floor, ours]) => ours / floor)).toFixed(2);
  console.log(`Node ${process.version}: bare ${floor} µs, token() ${ours} µs, ratio ${ratio}`);
} finally {
  await home.close();
}
