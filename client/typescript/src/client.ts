// The public face of one daemon.

import { type CallOptions, unlessAborted } from "./abort.js";
import { Account } from "./account.js";
import { type ClientOptions, Daemon } from "./daemon.js";
import { type Fetch, type FetchOptions, fetchAs } from "./fetch.js";
import { type AuthProvider, providerFor } from "./mcp.js";
import { type Status, toStatus } from "./status.js";
import { type CredentialStore, Slot } from "./store.js";
import { Token } from "./token.js";
import { follow, type WatchOptions } from "./watch.js";
import { encode } from "./wire.js";

const STATUS_PATIENCE = 5000;

/**
 * A client with kept connections, which never keep the process alive. An `account` is a name such
 * as `ls`, an id or an MCP server's URL; without one, it is the only account.
 */
export class Client {
  readonly #daemon: Daemon;
  readonly #accounts = new Map<string | undefined, Account>();
  readonly #slots = new Map<string, Slot>();

  /** Does nothing until it is used. */
  constructor(options: ClientOptions = {}) {
    this.#daemon = new Daemon(options);
  }

  /** A working token's text. Ask before each call to the API, since a renewal replaces it. */
  async token(account?: string, options?: CallOptions): Promise<string> {
    return (await this.#fetch(account, options)).accessToken;
  }

  /** A working token, with its expiry, account and origin. */
  async tokenInfo(account?: string, options?: CallOptions): Promise<Token> {
    return this.#fetch(account, options);
  }

  /**
   * Waits for a turn in the call budget that all processes on the key share, and gives the text of
   * the token to make `call` with, at once. `call` is the issuer's name for it, such as `t1102`.
   * After `rate_limited`, do not send it. An abort gives up the place in the queue.
   */
  async pace(account: string | undefined, call: string, options?: CallOptions): Promise<string> {
    const signal = options?.signal;
    const token = await unlessAborted(signal, () => this.#account(account).turn(call, signal));
    return token.accessToken;
  }

  /** Reports a token that the API refused, and gives the text of the one to use instead. */
  async refused(
    account: string | undefined,
    token: string | Token,
    options?: CallOptions,
  ): Promise<string> {
    const text = token instanceof Token ? token.accessToken : token;
    const next = await unlessAborted(options?.signal, () => this.#account(account).replace(text));
    return next.accessToken;
  }

  /** The daemon and its accounts. It starts nothing, and fails with `no_daemon` if none runs. */
  async status(options?: CallOptions): Promise<Status> {
    const patience = Math.min(this.#daemon.timeout, STATUS_PATIENCE);
    const ask = () => this.#daemon.call(encode({ op: "status" }), patience);
    return toStatus(await unlessAborted(options?.signal, ask));
  }

  /** The current token and then each new one. Waiting for the next keeps the process alive. */
  watch(account?: string, options: WatchOptions = {}): AsyncGenerator<Token, void, void> {
    return follow(this.#daemon, this.#account(account), options);
  }

  /** A `fetch` that adds the token and, if the API refuses it, reports it and resends once. */
  authenticatedFetch(account?: string, options: FetchOptions = {}): Fetch {
    return fetchAs(this.#account(account), options);
  }

  /** The `authProvider` for one transport of the official MCP SDK. */
  authProvider(account?: string | URL): AuthProvider {
    return providerFor(this.#account(account?.toString()));
  }

  /** The daemon's slot `name`, which all of this user's programs can reach. */
  store(name: string): CredentialStore {
    const slot = this.#slots.get(name) ?? new Slot(this.#daemon, name);
    this.#slots.set(name, slot);
    return slot;
  }

  /** Closes the idle connections. A later call connects again. */
  close(): void {
    this.#daemon.close();
  }

  #fetch(name: string | undefined, options: CallOptions | undefined): Promise<Token> {
    return unlessAborted(options?.signal, () => this.#account(name).token());
  }

  #account(name: string | undefined): Account {
    let account = this.#accounts.get(name);
    if (!account) {
      account = new Account(this.#daemon, name);
      this.#accounts.set(name, account);
    }
    return account;
  }
}
