// The authenticated fetch resends what was refused, once, and nothing else.

import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { QUOTE, QUOTE_PATH, serve, setUp } from "./support/real.js";

const JSON_TYPE = { "content-type": "application/json" };
const REFUSAL = '{"rsp_cd":"IGW00121"}';
const refuse = (response, status = 500) => response.writeHead(status, JSON_TYPE).end(REFUSAL);
const refuseFirst = (status) => (_, response, number) =>
  number === 1 ? refuse(response, status) : response.end("done");

/** A fetch that may call a server which answers like this. */
async function calling(t, answer) {
  const [{ home, client }, api] = [await setUp(t), await serve(t, answer)];
  const call = client.authenticatedFetch("ls", { allowOrigins: [api.origin] });
  return { home, client, call, ...api, issuances: async () => (await home.stats()).issuances };
}

test("twenty calls carry on through a rival, for one issuance", async (t) => {
  const { home, client } = await setUp(t);
  const call = client.authenticatedFetch("ls");
  const price = async () => (await (await call(QUOTE_PATH, QUOTE)).json()).t1102OutBlock.price;
  assert.equal(await price(), 71000);
  await home.rival();
  assert.deepEqual(await Promise.all(Array.from({ length: 20 }, price)), Array(20).fill(71000));
  assert.equal((await home.stats()).issuances, 3);
});

const post = (body) => ({ method: "POST", headers: { tr_cd: "x" }, body, duplex: "half" });
for (const [kind, status, make] of [
  ["text", 200, (url) => [url, post("a=1")]],
  ["bytes", 401, (url) => [url, post(Buffer.from("a=1"))]],
  ["a form", 403, (url) => [new URL(url), post(new URLSearchParams({ a: 1 }))]],
  ["a Request", 500, (url) => [new Request(url, post("a=1"))]],
]) {
  test(`${kind} is sent again, unchanged, after a refusal in a ${status}`, async (t) => {
    const { call, origin, seen } = await calling(t, refuseFirst(status));
    const [input, init] = make(origin);
    const response = call(input, init);
    init?.body.fill?.(0);
    init?.body.append?.("later", "");
    assert.equal(await (await response).text(), "done");
    const sent = seen.map(({ method, headers, body }) => `${method} ${headers.tr_cd} ${body}`);
    assert.deepEqual(sent, ["POST x a=1", "POST x a=1"]);
    assert.notEqual(seen[0].headers.authorization, seen[1].headers.authorization);
  });
}

test("a stream is not sent again, but its refusal is reported", async (t) => {
  const { client, call, origin, seen, issuances } = await calling(t, (_, response) =>
    refuse(response),
  );
  const responses = [
    await call(origin, post(Readable.from([Buffer.from("a=1")]))),
    await call(new Request(origin, post(new Blob(["a=2"]).stream()))),
  ];
  for (const response of responses) assert.equal(await response.text(), REFUSAL);
  await client.token("ls");
  assert.deepEqual([...seen.map(({ body }) => body), await issuances()], ["a=1", "a=2", 3]);
});

test("a second refusal is returned, and endless ones become an error", async (t) => {
  const { call, origin, seen } = await calling(t, (_, response) => refuse(response));
  for (const sent of [2, 4]) {
    assert.equal(await (await call(origin)).text(), REFUSAL);
    assert.equal(seen.length, sent);
  }
  await assert.rejects(call(origin), { code: "rate_limited" });
});

/**
 * A fetch whose issuer and API are scripted. `answer` gets each call's response, and the issuer
 * holds its token number `held` back until `issue` is called.
 */
async function withBroker(t, answer, held) {
  const { home, client } = await setUp(t);
  const { promise: mayIssue, resolve: issue } = Promise.withResolvers();
  let issued = 0;
  const { origin, seen } = await serve(t, async ({ url }, response) => {
    if (url !== "/oauth2/token") return answer(response);
    const grant = { access_token: `token-${++issued}`, token_type: "Bearer", expires_in: 3600 };
    if (issued === held) await mayIssue;
    response.writeHead(200, JSON_TYPE).end(JSON.stringify(grant));
  });
  home.env.LS_BASEURL = origin;
  await client.token("ls");
  const sent = () => seen.flatMap(({ headers }) => headers.authorization?.split(" ")[1] ?? []);
  return { client, call: client.authenticatedFetch("ls"), issue, sent };
}

const ORDER = { method: "POST", headers: { tr_cd: "CSPAT00601" }, body: "order" };

test("an order does not outwait its time for a new token", async (t) => {
  const { client, call, issue, sent } = await withBroker(t, refuse, 2);
  await assert.rejects(call("/stock/order", ORDER), { code: "rate_limited" });
  issue();
  assert.deepEqual([await client.token("ls"), sent()], ["token-2", ["token-1"]]);
});

test("a late refusal of an order is reported, and not resent", async (t) => {
  const { client, call, sent } = await withBroker(t, (response) =>
    sleep(5100, response).then(refuse),
  );
  await assert.rejects(call("/stock/order", ORDER), { code: "rate_limited" });
  assert.deepEqual([await client.token("ls"), sent()], ["token-2", ["token-1"]]);
});

test("a second refusal is reported without waiting for the issuer", async (t) => {
  const { client, call, issue, sent } = await withBroker(t, refuse, 3);
  assert.equal(await (await call(QUOTE_PATH, QUOTE)).text(), REFUSAL);
  issue();
  assert.deepEqual([await client.token("ls"), sent()], ["token-3", ["token-1", "token-2"]]);
});

test("a caller that aborts after a refusal still reports it", async (t) => {
  const { client, call } = await withBroker(t, refuse);
  const abort = new AbortController();
  t.mock.method(globalThis, "fetch", async () => {
    abort.abort();
    return new Response(REFUSAL, { status: 500 });
  });
  await assert.rejects(call(QUOTE_PATH, { ...QUOTE, signal: abort.signal }), {
    name: "AbortError",
  });
  for await (const { accessToken } of client.watch("ls", { signal: AbortSignal.timeout(30_000) })) {
    if (accessToken === "token-2") return;
  }
  assert.fail("the refused token is still served");
});

test("a plain 500, a dropped connection and a time-out are sent once", async (t) => {
  const abort = new AbortController();
  const { call, origin, seen, issuances } = await calling(t, (_, response, number) => {
    if (number === 1) response.writeHead(500, JSON_TYPE).end('{"rsp_cd":"IGW00201"}');
    else if (number === 2) response.destroy();
    else abort.abort();
  });
  const order = { ...post("order"), headers: { tr_cd: "CSPAT00601" } };
  assert.deepEqual(await (await call(origin, order)).json(), { rsp_cd: "IGW00201" });
  await assert.rejects(call(origin, post("order")), TypeError);
  const init = { ...post("order"), signal: abort.signal };
  await assert.rejects(call(origin, init), { name: "AbortError" });
  assert.deepEqual([seen.length, await issuances()], [3, 1]);
});

test("a quote that came too fast is sent again, also after a refused token", async (t) => {
  const { call, origin, seen } = await calling(t, (_, response, number) => {
    if (number === 2) refuse(response);
    else if (number < 4) response.writeHead(500, JSON_TYPE).end('{"rsp_cd":"IGW00201"}');
    else response.end("done");
  });
  assert.deepEqual([await (await call(origin, QUOTE)).text(), seen.length], ["done", 4]);
});

test("the token goes to no other origin, asked or redirected", async (t) => {
  const other = await serve(t, (_, response) => refuse(response));
  const { call, origin, issuances } = await calling(t, (_, response) => {
    response.writeHead(307, { location: other.origin }).end();
  });
  for (const url of [other.origin, other.origin.replace("http:", ""), new Request(other.origin)]) {
    await assert.rejects(call(url), { code: "bad_setup", message: /allowOrigins/ });
  }
  assert.equal((await call(origin)).status, 500);
  const sent = other.seen.map(({ headers }) => headers.authorization);
  assert.deepEqual([sent, await issuances()], [[undefined], 1]);
});

test("an order that ran is not repeated when its receipt is refused", async (t) => {
  const { call, origin, seen } = await calling(t, ({ url }, response) => {
    url === "/order" ? response.writeHead(303, { location: "/receipt" }).end() : refuse(response);
  });
  assert.equal((await call(`${origin}/order`, post("buy"))).status, 500);
  assert.deepEqual(
    seen.map(({ url }) => url),
    ["/order", "/receipt"],
  );
});

test("an order's response is not lost to trouble with the daemon", async (t) => {
  const { home, call, origin } = await calling(t, async (_, response) => {
    await home.killDaemon();
    home.env.LS_MARKET = "no such market";
    response.writeHead(200, JSON_TYPE).end('{"order":1}');
  });
  assert.deepEqual(await (await call(origin, post("buy"))).json(), { order: 1 });
});

test("long, slow and endless bodies reach the caller whole", async (t) => {
  let open;
  const { call, origin } = await calling(t, ({ headers, body }, response) => {
    open = response.writeHead(200, { "content-type": headers.accept });
    response.write(body);
  });
  for (const [accept, start] of [
    ["text/event-stream", "data: 1\n\n"],
    ["application/json", `{"a":"${"x".repeat(1e6)}`],
    ["application/json", "{"],
  ]) {
    const response = await call(origin, { ...post(start), headers: { accept } });
    open.end("the end");
    assert.equal(await response.text(), `${start}the end`);
  }
});
