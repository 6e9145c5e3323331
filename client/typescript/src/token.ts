// A token and what is known of it.

import { type Reply, textField } from "./wire.js";

/** A working token. Logging it, or turning it into JSON or a string, never shows its text. */
export class Token {
  readonly #text: string;
  /** Always `Bearer`. */
  readonly tokenType: string;
  /** When it stops being served, in Unix seconds on this machine's clock. A renewal can end it sooner. */
  readonly expiresAt: number;
  /** The id of its account. */
  readonly id: string;
  /** The origin that it is for. */
  readonly origin: string;
  /** The account's label: `real` or `virtual`. */
  readonly market: string | undefined;
  /** The headers by which the issuer names a call. Without it, calls are not paced. */
  readonly callHeaders: readonly string[] | undefined;
  /** The header that takes the bare token, if the server wants no `Authorization: Bearer`. */
  readonly tokenHeader: string | undefined;

  constructor(reply: Reply) {
    this.#text = textField(reply, "access_token");
    this.tokenType = textField(reply, "token_type");
    this.expiresAt = Number(reply.expires_at);
    this.id = textField(reply, "id");
    this.origin = textField(reply, "origin");
    this.market = typeof reply.market === "string" ? reply.market : undefined;
    this.callHeaders = Array.isArray(reply.call_headers) ? reply.call_headers : undefined;
    this.tokenHeader = typeof reply.token_header === "string" ? reply.token_header : undefined;
  }

  /** The token's text. */
  get accessToken(): string {
    return this.#text;
  }

  /** The value of an `Authorization` header. */
  get authorization(): string {
    return `${this.tokenType} ${this.#text}`;
  }

  /** The name and the value of the header that carries it. */
  get header(): [name: string, value: string] {
    return this.tokenHeader
      ? [this.tokenHeader, this.#text]
      : ["authorization", this.authorization];
  }

  toString(): string {
    return `[token of ${this.id}]`;
  }

  // Otherwise `inspect` can be told to call the getters.
  [Symbol.for("nodejs.util.inspect.custom")](): object {
    return { ...this, accessToken: "****" };
  }
}
