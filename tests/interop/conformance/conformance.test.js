// The official conformance suite, through the real `bearerd mcp`. A warning fails a scenario.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { BEARERD, finished, Home } from "../support/home.js";
import { LEFT_OUT, REFUSED, SERVED, TRANSLATED } from "./scenarios.js";

const SUITE = join(import.meta.dirname, "../node_modules/.bin/conformance");
const DRIVER = `"${process.execPath}" "${join(import.meta.dirname, "driver.js")}"`;
const [STATEFUL, STATELESS] = ["2025-11-25", "2026-07-28"];

/** Each scenario's name, with the protocol versions that it applies to. */
function listScenarios() {
  const listing = execFileSync(SUITE, ["list", "--client"], { encoding: "utf8" });
  const rows = [...listing.matchAll(/- (\S+) \[(.*)\]/g)];
  return new Map(rows.map(([, name, versions]) => [name, versions.split(",")]));
}

/** The newest version of each era. An extension has none, and runs at the suite's default. */
function versionsToRun(versions) {
  const current = versions.filter((version) => [STATEFUL, STATELESS].includes(version));
  return current.length > 0 ? current : versions;
}

async function runScenario(t, name, version, variables) {
  const home = Home.during(t, { BEARERD_BIN: BEARERD, ...variables });
  const output = join(home.root, "results");
  const args = ["client", "--command", DRIVER, "--scenario", name, "--timeout", "60000"];
  args.push(
    "--output-dir",
    output,
    ...(version === "extension" ? [] : ["--spec-version", version]),
  );
  const { code, stderr } = await finished(home.spawnProgram(SUITE, args));
  const saved = readdirSync(output, { recursive: true });
  const read = (file) =>
    readFileSync(
      join(
        output,
        saved.find((path) => path.endsWith(file)),
      ),
      "utf8",
    );
  const checks = JSON.parse(read("checks.json"));
  const hostError = read("stdout.txt");

  assert.equal(code, 0, stderr);
  assert.deepEqual(
    checks.filter(({ status }) => ["FAILURE", "WARNING"].includes(status)),
    [],
  );
  assert.ok(
    checks.some(({ status }) => status === "SUCCESS"),
    stderr,
  );
  assert.match(hostError, REFUSED[name] ?? /^$/);
}

const scenarios = listScenarios();
const expected = [...SERVED, ...Object.keys(REFUSED)];

test("every scenario is run or has a reason not to be, and 29 of 33 on authorization are run", () => {
  assert.deepEqual([...expected, ...Object.keys(LEFT_OUT)].sort(), [...scenarios.keys()].sort());
  const countAuth = (names) => names.filter((name) => name.startsWith("auth/")).length;
  assert.deepEqual([countAuth(expected), countAuth([...scenarios.keys()])], [29, 33]);
});

describe("conformance", { concurrency: 2 }, () => {
  for (const name of expected) {
    for (const version of versionsToRun(scenarios.get(name))) {
      test(`${name} (${version})`, (t) => runScenario(t, name, version));
    }
  }
  for (const name of TRANSLATED) {
    test(`${name} (translated)`, (t) =>
      runScenario(t, name, STATELESS, { HOST_PROTOCOL_VERSION: STATEFUL }));
  }
  for (const [name, reason] of Object.entries(LEFT_OUT)) test(name, { skip: reason });
});
