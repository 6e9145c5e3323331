// A call's time, kept on the caller's own clock, since the daemon's may differ.

import { BearerdError } from "./error.js";
import { Token } from "./token.js";
import type { Reply } from "./wire.js";

/** An order's, in milliseconds. It holds for every call if the daemon is too old to state a limit. */
const SHORTEST_LIMIT = 5000;

/**
 * Runs from when the caller asked. A steady clock stops while the machine sleeps, and the wall
 * clock can be set back, so the one that has run further counts.
 */
export class Stopwatch {
  readonly #wall = Date.now();
  readonly #steady = performance.now();

  /** Milliseconds so far. */
  get waited(): number {
    return Math.floor(Math.max(Date.now() - this.#wall, performance.now() - this.#steady));
  }

  /** The token in a reply to `pace`, unless a frozen daemon or a stalled tunnel has made it late. */
  take(reply: Reply): Token {
    if (this.waited <= Number(reply.time_limit_ms ?? SHORTEST_LIMIT)) return new Token(reply);
    const message =
      "the call's turn came too late, so it was not sent; make it again if it is still wanted";
    throw new BearerdError("rate_limited", message, { retryAfter: 1 });
  }
}
