// Hosts and servers on the official SDKs, joined by the bridge: every host with every server.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, before, describe, test } from "node:test";
import { BEARERD, finished, Home } from "../support/home.js";

const [STATEFUL, STATELESS] = ["2025-11-25", "2026-07-28"];
const PYTHON = join(import.meta.dirname, "../../../target/interop-python/bin/python");

const node = (file, ...args) => [process.execPath, join(import.meta.dirname, file), ...args];
const python = (file, ...args) => [PYTHON, join(import.meta.dirname, file), ...args];

const SERVERS = [
  { name: `TypeScript server of ${STATEFUL}`, command: node("server.js", "stateful") },
  { name: `TypeScript server of ${STATELESS} only`, command: node("server.js", "stateless") },
  { name: "Python server of both eras", command: python("server.py") },
];

// `legacy` opens with `initialize`. `auto` asks `server/discover` first. Each gets its own era
// from every server, since the bridge translates.
const HOSTS = ["legacy", "auto"].flatMap((mode) => [
  { name: `TypeScript host, ${mode}`, command: node("client.js", mode), mode },
  { name: `Python host, ${mode}`, command: python("client.py", mode), mode },
]);

const TWENTY_MEGABYTES = "0123456789abcdefg한".repeat(1_000_000);
const EXPECTED = {
  tools: ["count", "greet", "quote", "repeat"],
  large: createHash("sha256").update(TWENTY_MEGABYTES).digest("hex"),
  count: "counted",
  progress: [1, 2, 3],
  greet: "Hello, 세종",
  quote: "The model says yes",
  concurrent: ["a\n", "a\na\n", "a\na\na\n"],
};

async function serve(home, [program, ...args]) {
  const server = home.spawnProgram(program, args);
  server.stderr.pipe(process.stderr);
  for await (const url of createInterface({ input: server.stdout })) return url;
  assert.fail("the server ended without printing its URL");
}

for (const server of SERVERS) {
  describe(server.name, () => {
    let home;
    let url;
    before(async () => {
      home = new Home();
      url = await serve(home, server.command);
    });
    after(() => home.close());

    for (const host of HOSTS) {
      test(`${host.name}: 20 MB, progress, elicitation and sampling`, {
        timeout: 180_000,
      }, async () => {
        const [program, ...args] = [...host.command, BEARERD, "mcp", url];
        const { code, stdout, stderr } = await finished(home.spawnProgram(program, args));
        assert.equal(code, 0, stderr);
        const version = host.mode === "auto" ? STATELESS : STATEFUL;
        assert.deepEqual(JSON.parse(stdout), { ...EXPECTED, version });
      });
    }
  });
}
