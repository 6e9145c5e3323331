// The way to this user's daemon: the command, and connections that the command has vouched for.
//
// A connection leaves the pool for a whole request, so callers never read each other's replies.
// Node cannot ask who is at the other end of a socket, but the command does. Its word holds for as
// long as the connections made after it stay open; after any loss, it is asked again.

import { setTimeout as sleep } from "node:timers/promises";
import { type Signal, unlessAborted } from "./abort.js";
import { type CommandOptions, runCommand } from "./command.js";
import { Connection, type Outcome } from "./connection.js";
import { type Snapshot, tidy } from "./environment.js";
import { BearerdError, hasCode } from "./error.js";
import { checkEndpoint, explain, OUTAGE_PATIENCE, SOCKET_VARIABLE } from "./given.js";
import { type Reply, textField } from "./wire.js";

const DEFAULT_TIMEOUT = 30_000;
const LONGEST_TIMEOUT = 86_400_000;
const LONGEST_PAUSE = 250;
const MAX_IDLE_CONNECTIONS = 8;
/** The variables that say where the daemon is. */
const PATH_VARIABLES = ["BEARERD_HOME", SOCKET_VARIABLE, "HOME", "LOCALAPPDATA", "USERPROFILE"];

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
  /** What `BEARERD_SOCKET` names. With it, no command is run. */
  readonly givenEndpoint: string | undefined;
  readonly #options: CommandOptions;
  readonly #home: Snapshot;
  readonly #idle: Connection[] = [];
  readonly #open = new Set<Connection>();
  #vouchedEndpoint: string | undefined;
  #vouching: Promise<Reply> | undefined;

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

  /** Runs the command. A reply that names the endpoint vouches for it. */
  async run(args: string[], input?: string, env = this.#home.forCommand()): Promise<Reply> {
    const reply = await runCommand({ ...this.#options, env }, args, 2 * this.timeout, input);
    if (typeof reply.endpoint === "string") {
      this.#vouchedEndpoint = reply.endpoint;
      // Connect at once: only an open connection would tell us that this daemon has gone.
      this.#release(this.#connect(reply.endpoint));
    }
    return reply;
  }

  /**
   * Sends a request that is safe to repeat, connecting again while the daemon drops it. An abort
   * closes the connection, which withdraws the request.
   */
  async call(request: string, patience = this.timeout, signal?: Signal): Promise<Reply> {
    let deadline: number | undefined;
    for (let pause = 0; ; pause = Math.min(2 * pause + 5, LONGEST_PAUSE)) {
      try {
        const connection = this.#takeIdle() ?? (await this.open());
        const reply = await (signal
          ? askUnlessAborted(connection, request, patience, signal)
          : connection.ask(request, patience));
        hasCode(reply, "busy") ? connection.close() : this.#release(connection);
        if (reply instanceof BearerdError) throw reply;
        return reply;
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

  /** A connection that is the caller's alone. */
  async open(): Promise<Connection> {
    if (this.givenEndpoint) {
      checkEndpoint(this.givenEndpoint);
      return this.#connect(this.givenEndpoint);
    }
    if (this.#vouchedEndpoint !== undefined) return this.#connect(this.#vouchedEndpoint);
    this.#vouching ??= this.run(["status", "--json"]).finally(() => {
      this.#vouching = undefined;
    });
    return this.#connect(textField(await this.#vouching, "endpoint"));
  }

  /** Closes the connections that nobody is using. */
  close(): void {
    for (const connection of this.#idle.splice(0)) connection.close();
  }

  #connect(endpoint: string): Connection {
    const connection = new Connection(endpoint, () => {
      if (this.#open.delete(connection)) this.#vouchedEndpoint = undefined;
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
    // The oldest makes room. That is no loss, since newer ones still watch over the daemon.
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
