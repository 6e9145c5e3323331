// The three example servers side by side, driven over stdio by the official client.
// `.ci/examples` builds them and runs this file.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { BEARERD } from "./support/home.js";
import { SandboxHome } from "./support/sandbox.js";

const ROOT = join(import.meta.dirname, "../..");
const EXAMPLES = {
  rust: { command: process.env.EXAMPLE_RUST },
  python: {
    command: process.env.EXAMPLE_PYTHON,
    args: [join(ROOT, "examples/python/server.py")],
    env: { PYTHONPATH: join(ROOT, "client/python") },
  },
  typescript: {
    command: process.execPath,
    args: [join(ROOT, "examples/typescript/dist/server.js")],
  },
};

/** One example, as a host runs it. */
class Example {
  client = new Client({ name: "host", version: "1" });
  stderr = "";

  constructor(name) {
    this.name = name;
  }

  async start(variables) {
    const { env: own, ...program } = EXAMPLES[this.name];
    const env = { ...variables, ...own, BEARERD_BIN: BEARERD };
    const transport = new StdioClientTransport({ ...program, env, stderr: "pipe" });
    transport.stderr.on("data", (chunk) => {
      this.stderr += chunk;
    });
    await this.client.connect(transport);
  }

  call(code = "005930") {
    return this.client.callTool({ name: "quote", arguments: { code } });
  }

  async expectQuote() {
    const { isError, content } = await this.call();
    assert.ok(!isError, `${this.name}: ${content[0].text}\n${this.stderr}`);
    const { shcode, price } = JSON.parse(content[0].text);
    assert.deepEqual({ shcode, price }, { shcode: "005930", price: 71000 }, this.name);
  }

  async expectFailure(cause, credentials) {
    const result = await this.call();
    assert.equal(result.isError, true, this.name);
    assert.match(result.content[0].text, cause);
    const shown = JSON.stringify(result) + this.stderr;
    for (const credential of credentials) assert.ok(!shown.includes(credential), shown);
  }
}

/** Runs `scenario` with all three started on these variables, and ends them. */
async function withExamples(variables, scenario) {
  const examples = Object.keys(EXAMPLES).map((name) => new Example(name));
  const all = (action) => Promise.all(examples.map(action));
  try {
    await all((example) => example.start(variables));
    await scenario(all, examples);
  } finally {
    await all((example) => example.client.close());
  }
}

/** An LS that grants tokens, refuses each of them, and repeats the request in its refusal. */
async function echoingLs(t) {
  const granted = [];
  const server = createServer(({ url, headers }, response) => {
    const isIssuance = url === "/oauth2/token";
    if (isIssuance) granted.push(randomUUID());
    const grant = { access_token: granted.at(-1), token_type: "Bearer", expires_in: 3600 };
    const refusal = { rsp_cd: "IGW00121", rsp_msg: `invalid: ${headers.authorization}` };
    response.writeHead(isIssuance ? 200 : 500, { "content-type": "application/json" });
    response.end(JSON.stringify(isIssuance ? grant : refusal));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { origin: `http://127.0.0.1:${server.address().port}`, granted };
}

test("all three share one token, through crashes and rivals", async (t) => {
  const home = await SandboxHome.during(t);
  const issuances = async () => (await home.stats()).issuances;
  await withExamples(home.env, async (all, examples) => {
    const quotes = () => all((example) => example.expectQuote());
    await quotes();
    assert.equal(await issuances(), 1, "from a cold start");

    await home.killDaemon();
    await quotes();
    for (const example of examples) {
      await home.killDaemon();
      await example.expectQuote();
    }
    assert.equal(await issuances(), 1, "a crash costs none, whoever restarts the daemon");

    await home.rival();
    await quotes();
    assert.equal(await issuances(), 3, "the rival's, and one for all three");
  });
});

test("each recovers alone from a rival, with no key of its own", async (t) => {
  const home = await SandboxHome.during(t);
  await home.run(["token"]);
  const keyless = Object.entries(home.env).filter(([name]) => !name.startsWith("LS_"));
  await withExamples(Object.fromEntries(keyless), async (all, examples) => {
    for (const example of examples) {
      await home.rival();
      await example.expectQuote();
    }
    await all(async (example) => assert.equal((await example.call("59")).isError, true));
    const { issuances, refusals, data_calls } = await home.stats();
    assert.deepEqual([issuances, refusals, data_calls], [7, 3, 6]);

    // Past the daemon's cap on forced issuances.
    const token = (await home.run(["token"])).stdout.trim();
    await home.rival();
    const credentials = [token, home.env.LS_APPKEY, home.env.LS_APPSECRETKEY];
    await all((example) => example.expectFailure(/another program/, credentials));
  });
});

test("a wrong secret reaches the tool result, with its remedy and no credential", async (t) => {
  const home = await SandboxHome.during(t);
  const secret = randomUUID();
  await withExamples({ ...home.env, LS_APPSECRETKEY: secret }, (all) =>
    all((example) => example.expectFailure(/LS_APPSECRETKEY/, [secret, home.env.LS_APPKEY])),
  );
  assert.equal((await home.stats()).attempts, 1);
});

test("a refusal that repeats the token reaches the tool result without it", async (t) => {
  // Each has its own daemon, since together their refusals would pass the cap on forced issuances.
  for (const position of Object.keys(EXAMPLES).keys()) {
    const [home, { origin, granted }] = [await SandboxHome.during(t), await echoingLs(t)];
    await withExamples({ ...home.env, LS_BASEURL: origin }, (_, examples) =>
      examples[position].expectFailure(/HTTP 500/, granted),
    );
    await home.run(["token"], { LS_BASEURL: origin });
    assert.equal(granted.length, 3, "the first, and one more for each of the two refusals");
  }
});
