// A thread whose tasks each check their own slot, between calls that they abort.

import assert from "node:assert/strict";
import { parentPort, threadId, workerData } from "node:worker_threads";
import { Client } from "bearerd";

const { token, ...options } = workerData;
const client = new Client(options);
let checked = 0;

async function task(_, number) {
  const name = `thread ${threadId}, task ${number}`;
  await client.store(name).save(name);
  for (let round = 0; round < 10; round++) {
    const abort = new AbortController();
    const aborted = client.status(abort);
    abort.abort();
    await assert.rejects(aborted, { name: "AbortError" });
    const replies = await Promise.all([client.store(name).load(), client.token("ls")]);
    assert.deepEqual(replies, [name, token]);
    checked++;
  }
}

await Promise.all(Array.from({ length: 20 }, task));
parentPort.postMessage(checked);
