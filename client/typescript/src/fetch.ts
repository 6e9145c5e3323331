// A `fetch` that takes a turn and adds the token, and resends only if the API refused that token.

import { unlessAborted } from "./abort.js";
import type { Account } from "./account.js";
import type { Pin } from "./accounts.js";
import { Call } from "./call.js";
import { BearerdError } from "./error.js";
import { evidence } from "./peek.js";
import type { Token } from "./token.js";

/** Settings of an authenticated `fetch`. */
export interface FetchOptions {
  /** Origins that may get the token, besides its own. */
  allowOrigins?: readonly (string | URL)[] | undefined;
}

/** The signature of `fetch`. */
export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

/** A `fetch` on this account's tokens. */
export function fetchAs(pin: Pin, { allowOrigins = [] }: FetchOptions): Fetch {
  const allowed = allowOrigins.map(originOf);
  return async (input, init) => {
    const call = new Call(input, init);
    const askedAt = Date.now();
    const { account, token: first } = await unlessAborted(call.signal, () => pin.fetch());
    const url = destination(call.address, first, allowed);
    const canReplay = await call.keepBody();
    const inTurn = async (token: Token, since?: number): Promise<Token> => {
      if (!token.callHeaders) return token;
      const described = call.describe(url, token.callHeaders);
      return unlessAborted(call.signal, () => account.turn(described, call.signal, since));
    };
    const token = await inTurn(first, askedAt);
    const response = await call.send(url, token.authorization);
    if (!(await unlessAborted(call.signal, () => isRefusal(account, token, url, response)))) {
      return response;
    }
    // What answered with a redirect may have run, whatever came after it.
    const mayHaveRun = response.redirected && !["GET", "HEAD"].includes(call.method);
    const replace = () => account.replace(token.accessToken);
    if (mayHaveRun || !canReplay) {
      // The next call meets any failure to replace it. This one has its response.
      await unlessAborted(call.signal, () => replace().catch(() => {}));
      return response;
    }
    response.body?.cancel().catch(() => {});
    const fresh = await inTurn(await unlessAborted(call.signal, replace));
    return call.send(url, fresh.authorization);
  };
}

async function isRefusal(account: Account, token: Token, url: URL, response: Response) {
  // Another origin never saw the token.
  if (response.redirected && new URL(response.url).origin !== url.origin) return false;
  const body = await evidence(response);
  if (body === undefined) return false;
  // The call may be an order that went through: trouble with the daemon must not hide its response.
  return account.isRefusal(token, response.status, body).catch(() => false);
}

function destination(address: string, token: Token, allowed: string[]): URL {
  const url = new URL(address, token.origin);
  if (url.origin === originOf(token.origin) || allowed.includes(url.origin)) return url;
  throw new BearerdError(
    "bad_setup",
    `the token of ${token.id} is for ${token.origin}, not ${url.protocol}//${url.host}; ` +
      "use a relative URL, or list that origin in allowOrigins",
  );
}

function originOf(address: string | URL): string {
  const url = URL.canParse(String(address)) ? new URL(address) : undefined;
  if (url?.protocol === "https:" || url?.protocol === "http:") return url.origin;
  const message = `${JSON.stringify(address)} is no origin; write one as https://api.example.com`;
  throw new BearerdError("bad_setup", message);
}
