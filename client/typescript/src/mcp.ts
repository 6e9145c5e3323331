// The hooks by which the official MCP SDK's HTTP transports get a token.

import type { Pin } from "./accounts.js";
import { BearerdError } from "./error.js";

/** Milliseconds for which a request that got a token is taken to be on its way. */
const IN_FLIGHT = 5000;

/** Fits `AuthProvider` of `@modelcontextprotocol/client`. */
export interface AuthProvider {
  /** Called before each request. */
  token(): Promise<string>;
  /** Called after a 401, before the one retry. */
  onUnauthorized(): Promise<void>;
}

/** Hooks on this account's tokens. */
export function providerFor(pin: Pin): AuthProvider {
  let latest: { text: string; at: number } | undefined;
  let previous: typeof latest;
  return {
    async token() {
      const { accessToken: text, tokenHeader, id } = (await pin.fetch()).token;
      if (tokenHeader) {
        const cause = `${id} wants its token in ${tokenHeader}, which a provider cannot set`;
        throw new BearerdError("bad_setup", `${cause}; give the transport authenticatedFetch`);
      }
      if (text !== latest?.text) previous = latest;
      latest = { text, at: performance.now() };
      return text;
    },
    async onUnauthorized() {
      // The SDK does not say which token was refused. A late 401 must not kill the new one.
      const suspect = previous && performance.now() - previous.at < IN_FLIGHT ? previous : latest;
      if (suspect) await (await pin.fetch()).account.replace(suspect.text);
    },
  };
}
