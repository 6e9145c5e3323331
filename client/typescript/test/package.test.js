// The tarball, in an empty project outside the checkout.

import assert from "node:assert/strict";
import { readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { finished } from "../../../tests/interop/support/home.js";
import { BEARERD, setUp } from "./support/real.js";

const PACKAGE = dirname(import.meta.dirname);

test("the tarball installs alone, type-checks and gets a token", async (t) => {
  const { home } = await setUp(t);
  const run = async (program, ...args) => {
    const PATH = `${dirname(BEARERD)}:${home.env.PATH}`;
    const { code, stdout, stderr } = await finished(home.spawnProgram(program, args, { PATH }));
    assert.equal(code, 0, stdout + stderr);
    return stdout.trim();
  };
  writeFileSync(join(home.root, "package.json"), '{"type":"module"}');
  await run("npm", "install", "--offline", "--no-audit", process.env.BEARERD_TARBALL);
  const listed = (folder) => readdirSync(join(home.root, folder)).filter(([c]) => c !== ".");
  assert.deepEqual(listed("node_modules"), ["bearerd"]);
  const files = ["LICENSE-APACHE", "LICENSE-MIT", "README.md", "dist", "package.json"];
  assert.deepEqual(listed("node_modules/bearerd"), files);

  const source = 'import { token } from "bearerd";\nconsole.log((await token("ls")).trim());';
  writeFileSync(join(home.root, "main.ts"), source);
  const types = ["--types", "node", "--typeRoots", join(PACKAGE, "node_modules/@types")];
  const tsc = join(PACKAGE, "node_modules/.bin/tsc");
  await run(tsc, "--strict", "--module", "nodenext", ...types, "main.ts");
  assert.ok(await home.accepts(`Bearer ${await run(process.execPath, "main.js")}`));
});
