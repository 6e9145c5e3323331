// A scripted socket and a scripted command, which speak the shared wire examples.

import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Client } from "bearerd";

export const examples = JSON.parse(
  readFileSync(new URL("../../../../tests/wire-examples.json", import.meta.url), "utf8"),
);

/** The lines of these replies. */
export const lines = (...replies) => replies.map((reply) => `${JSON.stringify(reply)}\n`).join("");

/** A client that has used the name `ls` once. `answer` gets each request and its socket. */
export async function scripted(t, answer, options) {
  const folder = mkdtempSync(join(tmpdir(), "bearerd-"));
  const endpoint = join(folder, "socket");
  const [requests, sockets] = [[], []];
  const server = createServer((socket) => {
    sockets.push(socket);
    const reader = createInterface(socket).on("error", () => {});
    reader.on("line", (line) => {
      const request = JSON.parse(line);
      // The one field that differs from run to run.
      if (request.waited_ms >= 0) request.waited_ms = examples.pace.request.waited_ms;
      requests.push(request);
      answer(requests.at(-1), socket);
    });
  });
  await once(server.listen(endpoint), "listening");
  t.after(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
    rmSync(folder, { recursive: true });
  });

  const program = join(folder, "bearerd");
  const script = '#!/bin/sh\necho "$* <$(cat)" >>"$0.log"\ncat "$0.$1"\n';
  writeFileSync(program, script, { mode: 0o700 });
  const prints = (command, reply) => writeFileSync(`${program}.${command}`, lines(reply));
  prints("token", { ...examples.command.reply, endpoint });
  prints("status", { ...examples.status.reply, endpoint });
  const commands = () => readFileSync(`${program}.log`, "utf8").trim().split("\n");

  const client = new Client({ program, ...options });
  const first = await client.tokenInfo("ls");
  return { client, first, requests, sockets, prints, commands, endpoint, program };
}

/** The same, with a daemon that gives the replies of these examples in turn. */
export function playing(t, ...script) {
  return scripted(t, (_, socket) => {
    const { reply, later = [] } = script.shift();
    socket.write(lines(reply, ...later));
  });
}
