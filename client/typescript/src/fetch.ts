// A `fetch` that takes a turn and adds the token, and resends only what the API did not run.

import { setTimeout as sleep } from "node:timers/promises";
import { unlessAborted } from "./abort.js";
import type { Account, Rejection } from "./account.js";
import type { Pin } from "./accounts.js";
import { Call } from "./call.js";
import { BearerdError } from "./error.js";
import { bodyToJudge } from "./short-body.js";
import { Stopwatch } from "./stopwatch.js";
import type { Token } from "./token.js";

/** In milliseconds. The daemon acts on a report at once, but replies only with the next token. */
const REPORT_PATIENCE = 250;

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
    const stopwatch = new Stopwatch();
    const { account, token: first } = await unlessAborted(call.signal, () => pin.fetch());
    const url = destination(call.address, first, allowed);
    const canReplay = await call.keepBody();
    // A resend keeps the stopwatch, so the daemon gives an order no turn once its time is over.
    const turn = (names: readonly string[], after?: Rejection) =>
      unlessAborted(call.signal, () =>
        account.turn(call.describe(url, names), call.signal, stopwatch, after),
      );
    const { callHeaders } = first;
    let token = callHeaders ? await turn(callHeaders) : first;
    for (let wasRefused = false; ; ) {
      const response = await call.send(url, token);
      // Begun whatever the signal says: an abort must not leave a dead token in service.
      const verdict = judgeAndReport(account, token, url, response);
      const { rejection, next } = await unlessAborted(call.signal, () => verdict);
      // What answered with a redirect may have run, whatever came after it.
      const mayHaveRun = response.redirected && !["GET", "HEAD"].includes(call.method);
      if (mayHaveRun || !canReplay) return response;
      if (next && !wasRefused) {
        wasRefused = true;
        response.body?.cancel().catch(() => {});
        token = await (callHeaders ? turn(callHeaders) : unlessAborted(call.signal, () => next));
      } else if (rejection === "too_fast" && callHeaders) {
        try {
          token = await turn(callHeaders, rejection);
        } catch {
          call.signal?.throwIfAborted();
          // The daemon gives no such turn to an order, or once the call's time is over.
          return response;
        }
        response.body?.cancel().catch(() => {});
      } else {
        return response;
      }
    }
  };
}

/** Reports the token if the response refuses it. `next` is then the token that will replace it. */
async function judgeAndReport(
  account: Account,
  token: Token,
  url: URL,
  response: Response,
): Promise<{ rejection: Rejection | undefined; next?: Promise<Token> }> {
  // The call may be an order that went through: trouble with the daemon must not hide its response.
  const rejection = await judge(account, token, url, response).catch(() => undefined);
  if (rejection !== "refused_token") return { rejection };
  const next = account.replace(token.accessToken);
  // Whoever next needs a token meets any failure to replace this one.
  await Promise.race([next.catch(() => {}), sleep(REPORT_PATIENCE, undefined, { ref: false })]);
  return { rejection, next };
}

async function judge(account: Account, token: Token, url: URL, response: Response) {
  // Another origin never saw the token.
  if (response.redirected && new URL(response.url).origin !== url.origin) return undefined;
  const body = await bodyToJudge(response);
  return body === undefined ? undefined : account.judge(token, response.status, body);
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
