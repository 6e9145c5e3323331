// One name's tokens, for one state of the variables. In it, the name means one account for good.

import type { Signal } from "./abort.js";
import { checkName } from "./command.js";
import type { Daemon, Line } from "./daemon.js";
import type { Snapshot } from "./environment.js";
import { BearerdError, hasCode } from "./error.js";
import { check, resolve } from "./given.js";
import { Stopwatch } from "./stopwatch.js";
import { Token } from "./token.js";
import { encode, type HttpCall, type Reply } from "./wire.js";

/** Why an API did not run a call. */
export type Rejection = "refused_token" | "too_fast";

/** Gets tokens by the socket, and by the command at first and whenever that may cure a failure. */
export class Account {
  readonly daemon: Daemon;
  readonly environment: Snapshot;
  readonly #name: string | undefined;
  #pinned: { id: string; request: string } | undefined;
  // Callers at the same moment share a request, so a burst needs one connection or one command.
  #fetching: Promise<Token> | undefined;
  readonly #replacing = new Map<string, Promise<Token>>();

  constructor(daemon: Daemon, name: string | undefined, environment: Snapshot) {
    if (name !== undefined) checkName("an account", name);
    this.daemon = daemon;
    this.environment = environment;
    this.#name = name;
  }

  /** A working token. */
  token(): Promise<Token> {
    if (this.#fetching) return this.#fetching;
    const pending = this.#ask();
    const forget = () => {
      if (this.#fetching === pending) this.#fetching = undefined;
    };
    pending.then(forget, forget);
    this.#fetching = pending;
    return pending;
  }

  /** Reports a token that the API refused, and gives the one to use instead. */
  async replace(refused: string): Promise<Token> {
    if (typeof refused !== "string" || refused.trim() === "") {
      throw new BearerdError("bad_request", "pass the account, and then the refused token");
    }
    const pending =
      this.#replacing.get(refused) ??
      this.#ask(refused).finally(() => {
        this.#replacing.delete(refused);
        // A fetch that set out earlier may be bringing the refused token.
        this.#fetching = undefined;
      });
    this.#replacing.set(refused, pending);
    return pending;
  }

  /** Why the API did not run the call, if its response says that it did not. */
  async judge({ id }: Token, status: number, body: string): Promise<Rejection | undefined> {
    const verdict = await this.#callAbout(encode({ op: "judge", account: id, status, body }));
    if (verdict.refused === true) return "refused_token";
    return verdict.too_fast === true ? "too_fast" : undefined;
  }

  /** The token, once it is the turn of `call`. No two callers share a turn. */
  async turn(
    call: string | HttpCall,
    signal: Signal,
    stopwatch = new Stopwatch(),
    after?: Rejection,
  ): Promise<Token> {
    const { id } = this.#pinned ?? (await this.token());
    const named = typeof call === "object" ? { call: "", request: call } : { call };
    const again = after === "too_fast" ? ({ after_too_fast: true } as const) : {};
    const request = () =>
      encode({ op: "pace", account: id, ...named, waited_ms: stopwatch.waited, ...again });
    return stopwatch.take(await this.#callAbout(request, signal));
  }

  async #callAbout(request: Line, signal?: Signal): Promise<Reply> {
    const call = () => this.daemon.call(request, this.daemon.timeout, signal);
    return call().catch(async (error) => {
      if (!commandMayHelp(error)) throw error;
      await this.token();
      return call();
    });
  }

  async #ask(refused?: string): Promise<Token> {
    if (this.#pinned) {
      const { id, request } = this.#pinned;
      const line = refused === undefined ? request : encode({ op: "token", account: id, refused });
      try {
        return new Token(await this.daemon.call(line));
      } catch (error) {
        if (!commandMayHelp(error)) throw error;
      }
    }
    const token = await (this.daemon.givenEndpoint
      ? this.#askByName(refused)
      : this.#runCommand(refused));
    this.#pinned ??= { id: token.id, request: encode({ op: "token", account: token.id }) };
    return token;
  }

  async #askByName(refused: string | undefined): Promise<Token> {
    const [name, variables] = [
      this.#pinned?.id ?? this.#name,
      { ...this.environment.forCommand() },
    ];
    const request = encode({ op: "token", account: resolve(variables, name), refused });
    const token = new Token(await this.daemon.call(request));
    check(variables, name, token);
    return token;
  }

  async #runCommand(refused: string | undefined): Promise<Token> {
    const account = this.#pinned?.id ?? this.#name;
    const flags = refused === undefined ? ["--json"] : ["--json", "--refused"];
    const operands = account === undefined ? [] : ["--", account];
    const args = ["token", ...flags, ...operands];
    const reply = await this.daemon.run(args, refused, this.environment.forCommand());
    const token = new Token(reply);
    if (!this.#pinned) this.environment.narrow(reply.variables);
    return token;
  }
}

function commandMayHelp(error: unknown): boolean {
  return hasCode(error, "no_daemon", "unknown_account", "bad_credentials");
}
