// Following an account's token, through restarts of the daemon.

import { setTimeout as sleep } from "node:timers/promises";
import { type CallOptions, unlessAborted } from "./abort.js";
import type { Pin } from "./accounts.js";
import { BearerdError, hasCode } from "./error.js";
import { Token } from "./token.js";
import { encode } from "./wire.js";

/** Keeps a daemon that is stopping, or crashing, from being asked in a tight loop. */
const PAUSE = 100;

/** Settings of a watch. */
export interface WatchOptions extends CallOptions {
  /** Told of each passing failure, through which the watch goes on. */
  onError?: ((error: BearerdError) => void) | undefined;
}

/** The current token and then each new one, until the signal aborts or a failure will not pass. */
export async function* follow(
  pin: Pin,
  { signal, onError }: WatchOptions,
): AsyncGenerator<Token, never, void> {
  let told: string | undefined;
  for (;;) {
    let pause = PAUSE;
    try {
      for await (const token of untilLost(pin, { signal, onError })) {
        if (token.accessToken === told) continue;
        told = token.accessToken;
        yield token;
      }
    } catch (error) {
      // A daemon that never answered is a fault to show, and one that went quiet may come back.
      const isAway = told !== undefined && hasCode(error, "no_daemon", "no_answer", "busy");
      if (!isAway && !isPassing(error)) throw error;
      onError?.(error as BearerdError);
      pause = 1000 * Math.max((error as BearerdError).retryAfter ?? 0, 1);
    }
    await unlessAborted(signal, () => sleep(pause, undefined, { signal: signal ?? undefined }));
  }
}

// It ends quietly on a lasting failure or a change to the variables: the next fetch gives the
// failure, or cures it.
async function* untilLost(pin: Pin, { signal, onError }: WatchOptions) {
  const { account, token: current } = await unlessAborted(signal, () => pin.fetch());
  const { daemon, environment } = account;
  yield current;
  const connection = await unlessAborted(signal, () => daemon.open()).catch((error) => {
    if (!hasCode(error, "busy")) throw error;
  });
  if (!connection) return;
  const request = encode({ op: "watch", account: current.id });
  try {
    let line = await unlessAborted(signal, () => connection.ask(request, daemon.timeout));
    for (; ; line = await unlessAborted(signal, () => connection.next())) {
      if (!environment.isCurrent) return;
      // The line may have lain unread, and only a fresh one relates the daemon's clock to ours.
      const isNews = !(line instanceof BearerdError) && line.access_token !== current.accessToken;
      if (isNews && daemon.givenEndpoint) return;
      if (!(line instanceof BearerdError)) yield new Token(line);
      else if (isPassing(line)) onError?.(line);
      else if (hasCode(line, "bad_request")) throw line;
      else return;
    }
  } catch (error) {
    if (!hasCode(error, "busy")) throw error;
  } finally {
    connection.close();
  }
}

function isPassing(error: unknown): boolean {
  return (
    error instanceof BearerdError &&
    error.retryAfter !== undefined &&
    error.code !== "bad_credentials"
  );
}
