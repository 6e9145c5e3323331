// A program's own credentials, as one opaque text in a slot of the daemon.

import { checkName } from "./command.js";
import type { Daemon } from "./daemon.js";
import { BearerdError, hasCode } from "./error.js";
import { encode, type Operation, type Reply, textField } from "./wire.js";

/** Keeps one text, and never looks inside it. */
export interface CredentialStore {
  /** The text as it was saved, or `undefined` if there is none. A failure is never "none". */
  load(): Promise<string | undefined>;
  /** Replaces the text, or with `undefined` clears it. Resolves once that is on disk. */
  save(text: string | undefined): Promise<void>;
}

/** A named slot. Its calls take effect in the order in which they were made. */
export class Slot implements CredentialStore {
  readonly #daemon: () => Daemon;
  readonly #name: string;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(daemon: () => Daemon, name: string) {
    checkName("a slot's name", name);
    this.#daemon = daemon;
    this.#name = name;
  }

  async load(): Promise<string | undefined> {
    const reply = await this.#enqueue({ op: "store_load", name: this.#name });
    return reply.text === null ? undefined : textField(reply, "text");
  }

  async save(text: string | undefined): Promise<void> {
    const name = this.#name;
    if (text !== undefined && (typeof text !== "string" || /\p{Cs}/u.test(text))) {
      const remedy = "encode other data as JSON or base64, or save undefined to clear it";
      throw new BearerdError("bad_request", `a slot holds a well-formed string; ${remedy}`);
    }
    await this.#enqueue(
      text === undefined ? { op: "store_clear", name } : { op: "store_save", name, text },
    );
  }

  #enqueue(operation: Operation): Promise<Reply> {
    const daemon = this.#daemon();
    const reply = this.#queue.then(() => this.#send(daemon, encode(operation)));
    this.#queue = reply.then(
      () => {},
      () => {},
    );
    return reply;
  }

  async #send(daemon: Daemon, request: string): Promise<Reply> {
    try {
      return await daemon.call(request);
    } catch (error) {
      if (!hasCode(error, "no_daemon")) throw error;
    }
    // This starts the daemon and, unlike `start`, does not fail over a broker's variables.
    await daemon.run(["store", "load", "--json", "--", this.#name]);
    return daemon.call(request);
  }
}
