// The client talks only to an endpoint of its own user or of root, though Node cannot ask for a peer.

import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { Client } from "bearerd";
import { examples, lines, scripted } from "./support/scripted.js";

const [OURS, ROOT, STRANGER] = [65533, 0, 65534];
const AS_ROOT = { skip: process.geteuid() !== ROOT && "only root can listen as another user" };
const answer = (_, socket) => socket.write(lines(examples.token.reply));
const clientAt = (BEARERD_SOCKET, program) =>
  new Client({ program, env: { ...process.env, BEARERD_SOCKET } });

function pretend(t, value) {
  const real = process.platform;
  Object.defineProperty(process, "platform", { value });
  t.after(() => Object.defineProperty(process, "platform", { value: real }));
}

async function asUser(uid, work) {
  process.seteuid(uid);
  try {
    return await work();
  } finally {
    process.seteuid(ROOT);
  }
}

/** Listens at `path` as `owner`, and gives the list of callers. */
async function listenAs(t, owner, path) {
  const callers = [];
  const server = createServer((socket) => {
    callers.push(socket.on("data", () => answer(null, socket)));
    t.after(() => socket.destroy());
  });
  fs.chmodSync(dirname(path), 0o1777);
  await asUser(owner, () => once(server.listen(path), "listening"));
  fs.chmodSync(path, 0o777);
  t.after(() => server.close());
  return callers;
}

for (const platform of ["linux", "darwin"]) {
  for (const owner of [OURS, ROOT, STRANGER]) {
    test(`a socket of uid ${owner}, as on ${platform}`, AS_ROOT, async (t) => {
      // The command has named the endpoint, which then changes hands.
      const { client, endpoint } = await scripted(t, answer);
      fs.rmSync(endpoint);
      const callers = await listenAs(t, owner, endpoint);
      pretend(t, platform);
      for (const each of [client, clientAt(endpoint)]) {
        const token = asUser(OURS, () => each.token("ls"));
        if (owner === STRANGER)
          await assert.rejects(token, { code: "wrong_user", message: /--user/ });
        else assert.equal(await token, "first-token");
      }
      assert.equal(callers.length, owner === STRANGER ? 0 : 2);
    });
  }
}

test("on Linux, a swap after the check does not move the connection", AS_ROOT, async (t) => {
  const { client, endpoint, requests } = await scripted(t, answer);
  const callers = await listenAs(t, STRANGER, `${endpoint}2`);
  const { fstatSync } = fs;
  const check = t.mock.method(fs, "fstatSync", (descriptor) => {
    const file = fstatSync(descriptor);
    if (file.isSocket()) fs.renameSync(`${endpoint}2`, endpoint);
    return file;
  });
  syncBuiltinESMExports();
  await client.token("ls");
  check.mock.restore();
  syncBuiltinESMExports();
  assert.deepEqual([fs.statSync(endpoint).uid, requests.length, callers.length], [STRANGER, 1, 0]);
});

test("on other Unixes, no folder on the way may let others swap the socket", async (t) => {
  const { endpoint, requests } = await scripted(t, answer);
  const place = (path) => join(dirname(endpoint), path);
  fs.mkdirSync(place("open"), 0o700);
  fs.symlinkSync("../socket", place("open/link"));
  fs.symlinkSync("open/link", place("link"));
  pretend(t, "darwin");
  assert.equal(await clientAt(place("link")).token("ls"), "first-token");
  for (const mode of [0o770, 0o707]) {
    fs.chmodSync(place("open"), mode);
    const refusal = { code: "bad_setup", message: /another user can change \S+\/open;/ };
    await assert.rejects(clientAt(place("link")).token("ls"), refusal);
  }
  assert.equal(requests.length, 1);
});

test("on Windows, the command checks each connection before anything is sent", async (t) => {
  const { client, requests, sockets, prints, commands } = await scripted(t, answer);
  pretend(t, "win32");
  assert.equal(await client.token("ls"), "first-token");
  assert.deepEqual(commands().slice(1), ["status --json <"]);
  // One of the two needs a new connection, though the first is still open.
  prints("status", { ok: false, error: { code: "wrong_user", message: "another user's" } });
  const [first, second] = await Promise.allSettled([
    client.pace("ls", "a"),
    client.pace("ls", "b"),
  ]);
  assert.deepEqual([first.value, second.reason?.code], ["first-token", "wrong_user"]);
  assert.deepEqual([sockets.length, requests.length], [2, 2]);
});
