// Five hosts with eight servers each move to bearerd with two commands. The steps share one home.

import assert from "node:assert/strict";
import { lstatSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { after, before, describe, test } from "node:test";
import { COMMENT, HOSTS, readFiles, saveFiles } from "./host-files.js";
import { CLIENT, ConsentingHome, start, TOKENS, whoami, withClient } from "./servers.js";

const NAMES = ["sdk", "proxy", "memory", "secret", "pasted", "sse", "lan", "notes"];

function assertLacks(text, secrets) {
  for (const secret of secrets) assert.ok(!text.includes(secret), `${secret} is in:\n${text}`);
}

describe("the move from mcp-remote", { timeout: 600_000 }, () => {
  let servers;
  let home;
  let original;
  before(async () => {
    servers = await start();
    home = new ConsentingHome();
    saveFiles(home.root, servers.urls);
    original = readFiles(home.root);
  });
  after(() => Promise.all([home.close(), servers.close()]));

  async function succeeds(...args) {
    const { code, stdout, stderr } = await home.run(args);
    assert.equal(code, 0, stdout + stderr);
    assertLacks(stdout + stderr, [...Object.values(TOKENS), CLIENT.secret]);
    return stdout;
  }

  function assertModesAndLinksKept() {
    for (const { path, linkedTo } of Object.values(HOSTS)) {
      assert.equal(statSync(join(home.root, path)).mode & 0o777, 0o640, path);
      assert.equal(lstatSync(join(home.root, path)).isSymbolicLink(), Boolean(linkedTo), path);
    }
  }

  test("the plan names every file, shows no secret and changes nothing", async () => {
    const plan = await succeeds("migrate");
    for (const { path } of Object.values(HOSTS)) assert.ok(plan.includes(basename(path)), plan);
    assert.deepEqual(readFiles(home.root), original);
  });

  test("--write takes the tokens out, and keeps names, comments, line ends and links", async () => {
    await succeeds("migrate", "--write");
    for (const [host, text] of Object.entries(readFiles(home.root))) {
      assertLacks(text, [...Object.values(TOKENS), "mcp-remote"]);
      assert.deepEqual(Object.keys(HOSTS[host].entries(text)), NAMES);
      for (const mark of [new RegExp(COMMENT), /^\ufeff/, /\r\n/, /[^\r]\n/]) {
        assert.equal(mark.test(text), mark.test(original[host]), `${mark} in ${host}:\n${text}`);
      }
    }
    assertModesAndLinksKept();
    assert.equal(home.tabs, 0);
  });

  test("a second --write changes nothing", async () => {
    const moved = readFiles(home.root);
    await succeeds("migrate", "--write");
    assert.deepEqual(readFiles(home.root), moved);
  });

  // The client secret is only in the hosts' entries, so the first bridge makes the fifth login.
  test("a bare login opens one tab for each server that needs nothing else", async () => {
    const { code, stderr } = await home.run(["login"]);
    assert.match(stderr, /_CLIENT_SECRET.* is not set/);
    assert.match(stderr, /not working: 1 of 8/);
    assert.equal(code, 78);
    assert.equal(home.tabs, 4);
  });

  for (const [host, { entries }] of Object.entries(HOSTS)) {
    for (const name of NAMES) {
      test(`${host} lists and calls the tool of ${name}`, async () => {
        const { command, args, env } = entries(readFiles(home.root)[host])[name];
        assert.equal(basename(command), "bearerd");
        const { server, token } = await withClient(home.stdio(command, args, env), whoami);
        assert.equal(server, name);
        if (name in TOKENS) assert.equal(token, TOKENS[name]);
      });
    }
  }

  test("the forty entries took five consents", () => assert.equal(home.tabs, 5));

  test("--undo gives back the original bytes", async () => {
    await succeeds("migrate", "--undo");
    assert.deepEqual(readFiles(home.root), original);
    assertModesAndLinksKept();
  });
});
