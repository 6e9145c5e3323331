// Small loopback servers that end with their test.

import { once } from "node:events";
import { createServer } from "node:http";

/** Starts `server` on a free port. Besides the origin, gives a way to refuse connections for a while. */
export async function listen(t, server) {
  const up = async (port) => {
    await once(server.listen(port, "127.0.0.1"), "listening");
  };
  const down = () => {
    server.close();
    server.closeAllConnections();
  };
  await up(0);
  const { port } = server.address();
  t.after(down);
  return { port, origin: `http://127.0.0.1:${port}`, down, up: () => up(port) };
}

export function serve(t, handler) {
  // On a busy machine, closing an idle connection races with the next request on it.
  return listen(t, createServer({ maxHeaderSize: 1 << 16, keepAliveTimeout: 0 }, handler));
}

export function sendJson(response, status, body, headers = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(JSON.stringify(body));
}

/** The first truthy value of `look`. */
export async function until(what, look) {
  const deadline = Date.now() + 40_000;
  while (Date.now() < deadline) {
    const found = await look();
    if (found) return found;
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
  throw new Error(`gave up waiting for ${what}`);
}
