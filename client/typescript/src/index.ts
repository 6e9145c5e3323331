// The package's surface. Its functions are the methods of one shared client.

import { Client } from "./client.js";

export type { CallOptions } from "./abort.js";
export type { ClientOptions } from "./daemon.js";
export { BearerdError, type ErrorCode } from "./error.js";
export type { Fetch, FetchOptions } from "./fetch.js";
export type { AuthProvider } from "./mcp.js";
export type { AccountStatus, Status } from "./status.js";
export type { CredentialStore } from "./store.js";
export type { Token } from "./token.js";
export type { WatchOptions } from "./watch.js";
export { Client };

const shared = new Client();

/** A working token's text. Starts the daemon if need be. See {@link Client.token}. */
export const token = shared.token.bind(shared);
/** A working token, with what is known of it. See {@link Client.tokenInfo}. */
export const tokenInfo = shared.tokenInfo.bind(shared);
/** Waits for a turn in the key's call budget. See {@link Client.pace}. */
export const pace = shared.pace.bind(shared);
/** Reports a refused token, and gives the next. See {@link Client.refused}. */
export const refused = shared.refused.bind(shared);
/** The daemon and its accounts. See {@link Client.status}. */
export const status = shared.status.bind(shared);
/** The current token and then each new one. See {@link Client.watch}. */
export const watch = shared.watch.bind(shared);
/** A `fetch` that adds the token. See {@link Client.authenticatedFetch}. */
export const authenticatedFetch = shared.authenticatedFetch.bind(shared);
/** Hooks for the official MCP SDK. See {@link Client.authProvider}. */
export const authProvider = shared.authProvider.bind(shared);
/** A slot for a program's own credentials. See {@link Client.store}. */
export const store = shared.store.bind(shared);
