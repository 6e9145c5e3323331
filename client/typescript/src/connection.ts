// One socket to the daemon. It keeps the process alive only while someone waits for a line.

import { connect, type Socket } from "node:net";
import { StringDecoder } from "node:string_decoder";
import { BearerdError } from "./error.js";
import { decode, garbled, MAX_LINE_BYTES, type Reply } from "./wire.js";

const READ_BYTES = 16 * 1024;

/** A line from the daemon. */
export type Outcome = Reply | BearerdError;

/** A connection with one reader at a time. Every failure to get a line closes it for good. */
export class Connection {
  readonly #socket: Socket;
  readonly #decoder = new StringDecoder();
  readonly #onClose: () => void;
  #partial = "";
  #unread: Outcome[] = [];
  #waiter: { resolve(line: Outcome): void; reject(error: unknown): void } | undefined;
  #ended: BearerdError | undefined;
  #timer: NodeJS.Timeout | undefined;
  #patience = 0;

  constructor(endpoint: string, onClose: () => void) {
    this.#onClose = onClose;
    const buffer = Buffer.allocUnsafe(READ_BYTES);
    // `onread` skips the stream machinery, which costs as much as the rest of this client.
    const callback = (length: number) => {
      this.#take(this.#decoder.write(buffer.subarray(0, length)));
      return true;
    };
    const lost = () => this.close();
    this.#socket = connect({ path: endpoint, onread: { buffer, callback } });
    this.#socket.on("error", lost).on("end", lost).unref();
  }

  /** Whether the next line will be the reply to the next request. */
  get isReady(): boolean {
    return !this.#ended && this.#unread.length === 0 && this.#partial === "";
  }

  /** Waits until it is connected. Call it at once, and before anything is sent. */
  established(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#socket
        .ref()
        .once("connect", resolve)
        .once("close", () => reject(this.#ended));
    }).then(() => void this.#socket.unref());
  }

  /** Sends a request, and waits up to `patience` milliseconds for a line. */
  ask(request: string, patience: number): Promise<Outcome> {
    if (!this.#ended) {
      this.#socket.write(request);
      this.#startTimer(patience);
    }
    return this.#wait();
  }

  /** Waits, with no limit, for a further line. */
  next(): Promise<Outcome> {
    this.#stopTimer();
    return this.#wait();
  }

  /** Closes it. A waiting reader gets `reason`, by default the one that means "connect again". */
  close(reason?: BearerdError): void {
    if (this.#ended) return;
    const message = "the daemon keeps closing the connection; run `bearerd doctor`";
    this.#ended = reason ?? new BearerdError("busy", message);
    this.#stopTimer();
    this.#socket.destroy();
    this.#waiter?.reject(this.#ended);
    this.#waiter = undefined;
    this.#onClose();
  }

  #wait(): Promise<Outcome> {
    return new Promise((resolve, reject) => {
      const unread = this.#unread.shift();
      if (unread) return resolve(unread);
      if (this.#ended) return reject(this.#ended);
      this.#waiter = { resolve, reject };
      this.#socket.ref();
    });
  }

  #take(chunk: string): void {
    let rest = chunk;
    for (let end = rest.indexOf("\n"); end >= 0 && !this.#ended; end = rest.indexOf("\n")) {
      const line = decode(this.#partial + rest.slice(0, end));
      this.#partial = "";
      rest = rest.slice(end + 1);
      line ? this.#deliver(line) : this.close(garbled());
    }
    this.#partial += rest;
    if (this.#partial.length > MAX_LINE_BYTES) this.close(garbled());
  }

  #deliver(line: Outcome): void {
    if (this.#waiter) {
      this.#waiter.resolve(line);
      this.#waiter = undefined;
      this.#socket.unref();
      return;
    }
    // A slow watcher needs only the newest token, which killed the others, and the newest failure.
    const isToken = (outcome: Outcome) => !(outcome instanceof BearerdError);
    this.#unread = isToken(line) ? [line] : [...this.#unread.filter(isToken), line];
  }

  // One timer, moved on by each request, is much cheaper than a timer for each.
  #startTimer(patience: number): void {
    if (this.#timer && this.#patience === patience) {
      this.#timer.refresh();
      return;
    }
    this.#stopTimer();
    this.#patience = patience;
    this.#timer = setTimeout(() => this.#giveUp(), patience).unref();
  }

  #stopTimer(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #giveUp(): void {
    const waiter = this.#waiter;
    const message = `the daemon did not answer in ${this.#patience / 1000} s; run \`bearerd restart\``;
    // If it was this process that stalled, the reply is there: the event loop reads it first.
    setImmediate(() => {
      if (waiter && waiter === this.#waiter) this.close(new BearerdError("no_answer", message));
    });
  }
}
