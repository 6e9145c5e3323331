// Which daemon and which account a name means, with the variables as they are at each call.

import { Account } from "./account.js";
import { checkName } from "./command.js";
import { type ClientOptions, Daemon } from "./daemon.js";
import { Snapshot, type Variables } from "./environment.js";
import { BearerdError } from "./error.js";
import type { Token } from "./token.js";

/** A client's daemon and accounts. A call that is under way ends on those that it began with. */
export class Accounts {
  readonly #options: ClientOptions;
  readonly #variables = (): Variables => this.#options.env ?? process.env;
  readonly #byName = new Map<string | undefined, Account>();
  #daemon: Daemon;

  constructor(options: ClientOptions) {
    this.#options = { ...options };
    this.#daemon = new Daemon(options, new Snapshot(this.#variables));
  }

  /** The daemon that the variables lead to. */
  daemon(): Daemon {
    if (this.#daemon.isCurrent) return this.#daemon;
    this.close();
    this.#byName.clear();
    this.#daemon = new Daemon(this.#options, new Snapshot(this.#variables));
    return this.#daemon;
  }

  /** What `name` means. */
  get(name: string | undefined): Account {
    const known = this.#byName.get(name);
    if (known?.environment.isCurrent) return known;
    const account = new Account(this.daemon(), name, new Snapshot(this.#variables));
    this.#byName.set(name, account);
    return account;
  }

  /** Closes the idle connections. */
  close(): void {
    this.#daemon.close();
  }
}

/**
 * A name, for a long-lived object that keeps to the account of its first token. Whoever kept that
 * object takes it to be that account's, and may be wrong about which of two is the paper one.
 */
export class Pin {
  readonly #accounts: Accounts;
  readonly #name: string | undefined;
  readonly #keeper: string;
  #id: string | undefined;

  constructor(accounts: Accounts, name: string | undefined, keeper: string) {
    if (name !== undefined) checkName("an account", name);
    this.#accounts = accounts;
    this.#name = name;
    this.#keeper = keeper;
  }

  /** The account and a working token, unless the name now means another account. */
  async fetch(): Promise<{ account: Account; token: Token }> {
    const account = this.#accounts.get(this.#name);
    const token = await account.token();
    this.#id ??= token.id;
    if (token.id === this.#id) return { account, token };
    throw new BearerdError(
      "bad_setup",
      `the environment now means ${token.id}, but this ${this.#keeper} began on ${this.#id}; ` +
        "make a new one, or set the variables before its first use",
    );
  }
}
