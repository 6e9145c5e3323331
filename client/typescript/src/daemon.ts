// The way to this user's daemon: the command, and the kept connections.
//
// A connection leaves the pool for a whole request, so callers never read each other's replies.

import { setImmediate as nextTurnOfLoop, setTimeout as sleep } from "node:timers/promises";
import { type Signal, unlessAborted } from "./abort.js";
import { type CommandOptions, runCommand } from "./command.js";
import { Connection, type Outcome } from "./connection.js";
import { type Snapshot, tidy } from "./environment.js";
import { BearerdError, hasCode } from "./error.js";
import { checkEndpoint, explain, OUTAGE_PATIENCE, onOwnClock, SOCKET_VARIABLE } from "./given.js";
import { withOwnSocket } from "./own-socket.js";
import { type Reply, textField } from "./wire.js";

const DEFAULT_TIMEOUT = 30_000;
const LONGEST_TIMEOUT = 86_400_000;
const LONGEST_PAUSE = 250;
const MAX_IDLE_CONNECTIONS = 8;
/** The variables that say where the daemon is. */
const PATH_VARIABLES = ["BEARERD_HOME", SOCKET_VARIABLE, "HOME", "LOCALAPPDATA", "USERPROFILE"];

/** A request, or what makes it anew for each try. */
export type Line = string | (() => string);

/** Settings of a client. */
export interface ClientOptions extends CommandOptions {
  /**
   * Milliseconds to wait for the daemon's reply; the default is 30,000. The command, which may
   * have to start the daemon first, gets twice that.
   */
  timeout?: number | undefined;
}

/** Sends requests, connecting as needed. It starts no daemon unless told to run a command that does. */
export class Daemon {
  readonly timeout: number;
  /** What `BEARERD_SOCKET` names. With it, no daemon is started. */
  readonly givenEndpoint: string | undefined;
  readonly #options: CommandOptions;
  readonly #home: Snapshot;
  readonly #idle: Connection[] = [];
  readonly #open = new Set<Connection>();
  /** Forgotten after any loss, so that the command says whether a daemon still runs. */
  #endpoint: string | undefined;
  #locating: Promise<Reply> | undefined;
  /** The check of the pipe's owner that has yet to begin. */
  #nextPipeCheck: Promise<Reply> | undefined;

  constructor({ timeout = DEFAULT_TIMEOUT, ...options }: ClientOptions, home: Snapshot) {
    if (!(timeout >= 1 && timeout <= LONGEST_TIMEOUT)) {
      throw new BearerdError("bad_setup", `timeout must be 1 to ${LONGEST_TIMEOUT} milliseconds`);
    }
    this.timeout = Math.ceil(timeout);
    this.#options = options;
    this.#home = home;
    this.givenEndpoint = tidy(home.forCommand()[SOCKET_VARIABLE] ?? "") || undefined;
    home.narrow(PATH_VARIABLES);
  }

  /** Whether the variables still lead to this daemon. */
  get isCurrent(): boolean {
    return this.#home.isCurrent;
  }

  /** Runs the command. Its reply may name the endpoint. */
  async run(args: string[], input?: string, env = this.#home.forCommand()): Promise<Reply> {
    const reply = await runCommand({ ...this.#options, env }, args, 2 * this.timeout, input);
    if (typeof reply.endpoint === "string") this.#endpoint = reply.endpoint;
    return reply;
  }

  /**
   * Sends a request that is safe to repeat, connecting again while the daemon drops it. An abort
   * closes the connection, which withdraws the request.
   */
  async call(request: Line, patience = this.timeout, signal?: Signal): Promise<Reply> {
    let deadline: number | undefined;
    for (let pause = 0; ; pause = Math.min(2 * pause + 5, LONGEST_PAUSE)) {
      try {
        const connection = this.#takeIdle() ?? (await this.open());
        const line = typeof request === "string" ? request : request();
        const askedAt = Date.now();
        const reply = await (signal
          ? askUnlessAborted(connection, line, patience, signal)
          : connection.ask(line, patience));
        hasCode(reply, "busy") ? connection.close() : this.#release(connection);
        if (reply instanceof BearerdError) throw reply;
        return this.givenEndpoint ? onOwnClock(reply, askedAt) : reply;
      } catch (error) {
        const given = this.givenEndpoint;
        // A forwarder whose far end is down drops every connection.
        deadline ??= performance.now() + (given ? Math.min(patience, OUTAGE_PATIENCE) : patience);
        if (!hasCode(error, "busy") || performance.now() > deadline) {
          throw given ? explain(given, error) : error;
        }
      }
      this.close();
      await sleep(pause);
    }
  }

  /** A connection that is the caller's alone, to an endpoint of this user or of root. */
  async open(): Promise<Connection> {
    if (this.givenEndpoint) checkEndpoint(this.givenEndpoint);
    const endpoint = this.givenEndpoint ?? this.#endpoint ?? (await this.#locate());
    try {
      return process.platform === "win32"
        ? await this.#openPipe(endpoint)
        : withOwnSocket(endpoint, (path) => this.#connect(path));
    } catch (error) {
      this.#endpoint = undefined;
      throw error;
    }
  }

  /** Closes the connections that nobody is using. */
  close(): void {
    for (const connection of this.#idle.splice(0)) connection.close();
  }

  async #locate(): Promise<string> {
    this.#locating ??= this.run(["status", "--json"]).finally(() => {
      this.#locating = undefined;
    });
    return textField(await this.#locating, "endpoint");
  }

  // Node cannot read a pipe's owner, but the command does. A name cannot pass to another owner
  // while a connection to it lives, so a check that begins after we connect covers the connection.
  async #openPipe(endpoint: string): Promise<Connection> {
    const connection = this.#connect(endpoint);
    try {
      await connection.established();
      this.#nextPipeCheck ??= nextTurnOfLoop().then(() => {
        this.#nextPipeCheck = undefined;
        return this.run(["status", "--json"]);
      });
      await this.#nextPipeCheck;
      return connection;
    } catch (error) {
      connection.close();
      throw error;
    }
  }

  #connect(endpoint: string): Connection {
    const connection = new Connection(endpoint, () => {
      if (this.#open.delete(connection)) this.#endpoint = undefined;
    });
    this.#open.add(connection);
    return connection;
  }

  #takeIdle(): Connection | undefined {
    for (;;) {
      const connection = this.#idle.pop();
      if (!connection || connection.isReady) return connection;
      connection.close();
    }
  }

  #release(connection: Connection): void {
    if (this.#idle.push(connection) <= MAX_IDLE_CONNECTIONS) return;
    // The oldest makes room. That is no loss.
    const oldest = this.#idle.shift() as Connection;
    this.#open.delete(oldest);
    oldest.close();
  }
}

async function askUnlessAborted(
  connection: Connection,
  request: string,
  patience: number,
  signal: AbortSignal,
): Promise<Outcome> {
  try {
    return await unlessAborted(signal, () => connection.ask(request, patience));
  } catch (error) {
    connection.close();
    throw error;
  }
}
