// A client of the real daemon, and HTTP servers for it to call.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Client } from "bearerd";
import { BEARERD, finished } from "../../../../tests/interop/support/home.js";
import { SandboxHome } from "../../../../tests/interop/support/sandbox.js";

export { QUOTE, QUOTE_PATH } from "../../../../tests/interop/support/sandbox.js";
export { BEARERD };

/** A fresh home with a sandbox, and a client that lives there. */
export async function setUp(t, options) {
  const home = await SandboxHome.during(t);
  return { home, client: new Client({ program: BEARERD, env: home.env, ...options }) };
}

/** Runs a module in a process of its own, with the package as `bearerd`. */
export function runScript(home, source, variables) {
  const script = `import * as bearerd from "${import.meta.resolve("bearerd")}";\n${source}`;
  const args = ["--input-type=module", "--eval", script];
  return finished(
    home.spawnProgram(process.execPath, args, { BEARERD_BIN: BEARERD, ...variables }),
  );
}

/** A server on loopback. `seen` has each request, and `answer` gets it with its number from 1. */
export async function serve(t, answer) {
  const seen = [];
  const server = createServer(async (incoming, response) => {
    const { url, method, headers } = incoming;
    const request = { url, method, headers, body: await text(incoming) };
    answer(request, response, seen.push(request));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { origin: `http://127.0.0.1:${server.address().port}`, seen };
}
