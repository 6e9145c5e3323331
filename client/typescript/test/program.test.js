// The program that comes with the npm package, and the command that runs it.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { BEARERD, setUp } from "./support/real.js";

const NODES = {
  "with execve": [],
  "without execve": ["--import", "data:text/javascript,delete process.execve"],
};

/** Lays the package out as npm does, with a shell script for its program. Gives its `dist`. */
function install(t, script, mode = 0o755) {
  const root = mkdtempSync(join(tmpdir(), "bearerd npm "));
  t.after(() => rmSync(root, { recursive: true }));
  for (const name of ["dist", "package.json"]) {
    const source = join(dirname(import.meta.dirname), name);
    cpSync(source, join(root, "node_modules/bearerd", name), { recursive: true });
  }
  const bin = join(root, `node_modules/@bearerd/${process.platform}-${process.arch}/bin`);
  mkdirSync(bin, { recursive: true });
  if (script) writeFileSync(join(bin, "bearerd"), `#!/bin/sh\n${script}\n`, { mode });
  return join(root, "node_modules/bearerd/dist");
}

function run(flags, dist, args = [], input = "") {
  const command = [...flags, join(dist, "bin.js"), ...args];
  return spawnSync(process.execPath, command, { input, encoding: "utf8" });
}

for (const [node, flags] of Object.entries(NODES)) {
  test(`${node}, arguments, streams and the exit code pass`, (t) => {
    const dist = install(t, 'printf "[%s]" "$@"; cat; echo said >&2; exit 75');
    const { status, stdout, stderr } = run(flags, dist, ["--help", "a $b", ""], "한\n");
    assert.deepEqual([status, stdout, stderr], [75, "[--help][a $b][]한\n", "said\n"]);
  });

  test(`${node}, the command ends by the signal that ended the program`, (t) => {
    for (const signal of ["TERM", "KILL"]) {
      assert.equal(run(flags, install(t, `kill -${signal} $$`)).signal, `SIG${signal}`);
    }
  });

  test(`${node}, a signal reaches the program`, async (t) => {
    for (const signal of ["HUP", "INT", "QUIT", "TERM", "USR1"]) {
      const dist = install(t, `trap "exit 7" ${signal}; echo ready; read line`);
      const command = spawn(process.execPath, [...flags, join(dist, "bin.js")]);
      await once(command.stdout, "data");
      command.kill(`SIG${signal}`);
      assert.deepEqual(await once(command, "exit"), [7, null], signal);
    }
  });
}

test("a program that is missing or cannot run is named", (t) => {
  for (const dist of [install(t), install(t, "exit 0", 0o644)]) {
    const { status, stderr } = run([], dist);
    assert.equal(status, 78);
    assert.match(stderr, /^bearerd: .*@bearerd\/.* is not (installed|executable); reinstall/);
  }
});

test("the client runs the package's program, unless BEARERD_BIN names one", async (t) => {
  const { home } = await setUp(t);
  const dist = install(t, `exec "${BEARERD}" "$@"`);
  const { Client } = await import(pathToFileURL(join(dist, "index.js")).href);
  const ask = (BEARERD_BIN) =>
    new Client({ env: { ...home.env, PATH: "/nowhere", BEARERD_BIN } }).token("ls");
  await assert.rejects(ask("/nowhere/bearerd"), { code: "bad_setup" });
  assert.ok(await home.accepts(`Bearer ${await ask("")}`));
});
