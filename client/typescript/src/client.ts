// The public face of one daemon.

import { type CallOptions, unlessAborted } from "./abort.js";
import { Accounts, Pin } from "./accounts.js";
import type { ClientOptions } from "./daemon.js";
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
  readonly #accounts: Accounts;
  readonly #slots = new Map<string, Slot>();

  /** Does nothing until it is used. */
  constructor(options: ClientOptions = {}) {
    this.#accounts = new Accounts(options);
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
    const token = await unlessAborted(signal, () => this.#accounts.get(account).turn(call, signal));
    return token.accessToken;
  }

  /** Reports a token that the API refused, and gives the text of the one to use instead. */
  async refused(
    account: string | undefined,
    token: string | Token,
    options?: CallOptions,
  ): Promise<string> {
    const text = token instanceof Token ? token.accessToken : token;
    const next = await unlessAborted(options?.signal, () =>
      this.#accounts.get(account).replace(text),
    );
    return next.accessToken;
  }

  /** The daemon and its accounts. It starts nothing, and fails with `no_daemon` if none runs. */
  async status(options?: CallOptions): Promise<Status> {
    const daemon = this.#accounts.daemon();
    const patience = Math.min(daemon.timeout, STATUS_PATIENCE);
    const ask = () => daemon.call(encode({ op: "status" }), patience);
    return toStatus(await unlessAborted(options?.signal, ask));
  }

  /** The current token and then each new one. Waiting for the next keeps the process alive. */
  watch(account?: string, options: WatchOptions = {}): AsyncGenerator<Token, void, void> {
    return follow(new Pin(this.#accounts, account, "watch"), options);
  }

  /** A `fetch` that takes a turn, adds the token, and resends once if the API refuses that. */
  authenticatedFetch(account?: string, options: FetchOptions = {}): Fetch {
    return fetchAs(new Pin(this.#accounts, account, "fetch"), options);
  }

  /** The `authProvider` for one transport of the official MCP SDK. */
  authProvider(account?: string | URL): AuthProvider {
    return providerFor(new Pin(this.#accounts, account?.toString(), "provider"));
  }

  /** The daemon's slot `name`, which all of this user's programs can reach. */
  store(name: string): CredentialStore {
    const slot = this.#slots.get(name) ?? new Slot(() => this.#accounts.daemon(), name);
    this.#slots.set(name, slot);
    return slot;
  }

  /** Closes the idle connections. A later call connects again. */
  close(): void {
    this.#accounts.close();
  }

  #fetch(name: string | undefined, options: CallOptions | undefined): Promise<Token> {
    return unlessAborted(options?.signal, () => this.#accounts.get(name).token());
  }
}
