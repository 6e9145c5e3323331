// The client sends the shared examples' requests, and understands their replies.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { serve } from "./support/real.js";
import { examples, lines, playing, scripted } from "./support/scripted.js";

const { id } = examples.token.reply;
const requestsOf = (...script) => script.map((example) => example.request);

test("the command first, then the socket by id", async (t) => {
  const script = [examples.token, examples.refused, examples.unknown_fields, examples.pace];
  const { client, first, requests, commands } = await playing(t, ...script);
  const { token_type: tokenType, expires_at: expiresAt, origin, market } = examples.token.reply;
  const callHeaders = examples.token.reply.call_headers;
  const fields = { tokenType, expiresAt, id, origin, market, callHeaders, tokenHeader: undefined };
  assert.deepEqual({ ...first }, fields);
  assert.equal(await client.token("ls"), "first-token");
  assert.equal(await client.refused("ls", first), "second-token");
  assert.equal((await client.tokenInfo("ls")).market, undefined);
  assert.equal(await client.pace("ls", "t1102"), "first-token");
  assert.deepEqual(requests, requestsOf(...script));
  assert.deepEqual(commands(), [`${examples.command.arguments.join(" ")} <`]);
});

test("a token never shows its text by accident", async (t) => {
  const { first } = await playing(t);
  const shown = [
    `${first}`,
    JSON.stringify(first),
    inspect(first, { showHidden: true, getters: true }),
  ];
  assert.doesNotMatch(shown.join(), /first-token/);
  assert.equal(first.authorization, "Bearer first-token");
});

for (const name of ["issuer_unavailable", "unknown_code", "unknown_account", "bad_credentials"]) {
  test(`${name} is a typed error`, async (t) => {
    const { client, requests, prints, commands } = await playing(t, examples[name]);
    prints("token", examples[name].reply);
    const { code, message, retry_after, issuer_code } = examples[name].reply.error;
    const expected = { code, message, retryAfter: retry_after, issuerCode: issuer_code };
    await assert.rejects(client.token("ls"), { name: "BearerdError", ...expected });
    assert.deepEqual(requests, requestsOf(examples[name]));
    const commandMayHelp = ["unknown_account", "bad_credentials"].includes(name);
    assert.deepEqual(commands().slice(1), commandMayHelp ? [`token --json -- ${id} <`] : []);
  });
}

test("a refused token reaches the command by stdin", async (t) => {
  const { client, commands } = await playing(t, examples.unknown_account);
  await client.refused("ls", "dead");
  assert.equal(commands()[1], `token --json --refused -- ${id} <dead`);
});

test("status", async (t) => {
  const { client, requests } = await playing(t, examples.status);
  const { startedAt, accounts } = await client.status();
  assert.deepEqual([startedAt, accounts[0].renewsAt], [1798858800, 1798926897]);
  assert.equal(accounts[0].lastError, null);
  assert.deepEqual(requests, requestsOf(examples.status));
});

test("a slot", async (t) => {
  const { store_load_empty, store_save, store_load, store_clear } = examples;
  const script = [store_load_empty, store_save, store_load, store_clear];
  const { client, requests } = await playing(t, ...script);
  const [slot, { text }] = [client.store("notes"), store_save.request];
  const results = await Promise.all([
    slot.load(),
    slot.save(text),
    slot.load(),
    slot.save(undefined),
  ]);
  assert.deepEqual(results, [undefined, undefined, text, undefined]);
  assert.deepEqual(requests, requestsOf(...script));
});

test("judge", async (t) => {
  const { judge_refused, judge_not_refused } = examples;
  const [token, refused] = [examples.token, examples.refused].map(({ request, reply }) => ({
    request,
    reply: { ...reply, call_headers: undefined },
  }));
  const script = [token, judge_refused, refused, judge_not_refused, token, judge_not_refused];
  const { client, requests } = await playing(t, ...script);
  const { origin } = await serve(t, (_, response, number) => {
    response.writeHead(500).end(number === 1 ? judge_refused.request.body : "x".repeat(4097));
  });
  const call = client.authenticatedFetch("ls", { allowOrigins: [origin] });
  await call(origin);
  await call(origin);
  assert.deepEqual(requests, requestsOf(...script));
});

test("watch", async (t) => {
  const [failure, second] = examples.watch.later;
  let watcher;
  const { client, requests } = await scripted(t, ({ op }, socket) => {
    if (op === "watch") watcher = socket;
    socket.write(
      op === "watch" ? lines(examples.watch.reply, failure) : lines(examples.token.reply),
    );
  });
  const seen = [];
  const onError = (error) => seen.push(error.code) && watcher.write(lines(second));
  for await (const token of client.watch("ls", { onError })) {
    if (seen.push(token.accessToken) === 3) break;
  }
  assert.deepEqual(seen, ["first-token", "issuer_unavailable", "second-token"]);
  assert.deepEqual(requests, requestsOf(examples.token, examples.watch));
});

test("after a loss, nothing is sent until the command names the endpoint again", async (t) => {
  const { client, requests, sockets, prints } = await scripted(t, (_, socket) => socket.destroy());
  prints("status", { ok: false, error: { code: "wrong_user", message: "another user's" } });
  await assert.rejects(client.refused("ls", "dead"), { code: "wrong_user" });
  await assert.rejects(client.store("notes").save("secret"), { code: "wrong_user" });
  assert.deepEqual([requests.length, sockets.length], [1, 1]);
});

test("busy means connect again", async (t) => {
  const busy = { reply: { ok: false, error: { code: "busy", message: "full" } } };
  const { client, commands } = await playing(t, busy, examples.token);
  assert.equal(await client.token("ls"), "first-token");
  assert.deepEqual(commands().slice(1), ["status --json <"]);
});

test("a reply may come in pieces, cut inside a character", async (t) => {
  const { client } = await scripted(t, async (_, socket) => {
    for (const byte of Buffer.from(lines(examples.store_load.reply))) {
      socket.write(Buffer.of(byte));
      await sleep(1);
    }
  });
  assert.equal(await client.store("notes").load(), examples.store_load.reply.text);
});

test("nonsense is an error that does not repeat it", async (t) => {
  for (const reply of ["secret\n", "null\n", '{"ok":true,"x":"secret"}\n', "secret".repeat(2e5)]) {
    const { client } = await scripted(t, (_, socket) => socket.write(reply));
    await assert.rejects(client.token("ls"), (error) => {
      assert.doesNotMatch(inspect(error), /secret/);
      return error.code === "no_answer" && /makes no sense/.test(error.message);
    });
  }
});

test("an aborted call's late reply goes to nobody else", async (t) => {
  const abort = new AbortController();
  let stalled;
  const { client } = await scripted(t, ({ refused }, socket) => {
    if (refused) {
      stalled = socket;
      return abort.abort();
    }
    stalled.write(lines(examples.refused.reply), () => socket.write(lines(examples.token.reply)));
  });
  await assert.rejects(client.refused("ls", "dead", abort), { name: "AbortError" });
  assert.equal(await client.token("ls"), "first-token");
});

test("an aborted pace gives up its place", async (t) => {
  const abort = new AbortController();
  let closed;
  const { client } = await scripted(t, (_, socket) => {
    closed = once(socket, "close");
    abort.abort();
  });
  await assert.rejects(client.pace("ls", "t1102", abort), { name: "AbortError" });
  await closed;
});

test("a turn that comes after the call's time is dropped", async (t) => {
  const now = Date.now;
  const limits = [undefined, 5000, 600_000];
  const { client, requests } = await scripted(t, (_, socket) =>
    socket.write(lines({ ...examples.token.reply, time_limit_ms: limits.shift() })),
  );
  t.mock.method(Date, "now", () => now() + 6000 * requests.length);
  const late = { code: "rate_limited", message: /too late/ };
  await assert.rejects(client.pace("ls", "t1102"), late);
  await assert.rejects(client.pace("ls", "t1102"), late);
  assert.equal(await client.pace("ls", "t1102"), "first-token");
});

test("a server's own header gets the bare token, and no redirect does", async (t) => {
  const reply = { ...examples.unknown_fields.reply, token_header: "X-API-Key" };
  const { client } = await scripted(t, (_, socket) => socket.write(lines(reply)));
  const other = await serve(t, (_, response) => response.end());
  const api = await serve(t, (_, response) =>
    response.writeHead(307, { location: other.origin }).end(),
  );
  const response = await client.authenticatedFetch("ls", { allowOrigins: [api.origin] })(
    api.origin,
  );
  const { "x-api-key": key, authorization } = api.seen[0].headers;
  assert.deepEqual(
    [response.status, key, authorization, other.seen],
    [307, "first-token", undefined, []],
  );
  await assert.rejects(client.authProvider("ls").token(), /X-API-Key.*authenticatedFetch/);
});
