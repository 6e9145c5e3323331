// What differs at the endpoint that `BEARERD_SOCKET` names, where nothing can be started.

import { createHash } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { isAbsolute } from "node:path";
import { tidy, type Variables } from "./environment.js";
import { BearerdError, hasCode } from "./error.js";
import { RUN_AS_OWNER } from "./own-socket.js";
import type { Token } from "./token.js";
import type { Reply } from "./wire.js";

export const SOCKET_VARIABLE = "BEARERD_SOCKET";
/** How long a request outlasts an endpoint that is down, as one is while its daemon is replaced. */
export const OUTAGE_PATIENCE = 1000;

/** Seconds within which the daemon's clock is taken to be ours. */
const CLOCK_TOLERANCE = 2;
const PIPE_PREFIX = "\\\\.\\pipe\\";
const REAL_WORDS = ["real", "prod", "production", "live"];
const VIRTUAL_WORDS = ["virtual", "paper", "mock", "sandbox", "test"];
const KEY = "APP_?KEY|CLIENT_ID";
const BASE_URL = "BASE_?URL";

/** Fails unless `endpoint` can be a socket or a pipe of this machine. */
export function checkEndpoint(endpoint: string): void {
  const refusal = (why: string) => new BearerdError("bad_setup", `${SOCKET_VARIABLE} ${why}`);
  if (process.platform === "win32") {
    if (endpoint.toLowerCase().startsWith(PIPE_PREFIX)) return;
    throw refusal(`must be a pipe's name, as in ${PIPE_PREFIX}NAME`);
  }
  if (!isAbsolute(endpoint)) {
    throw refusal("must be an absolute path (`~` and variables are not expanded)");
  }
  if (isFolder(endpoint)) throw refusal("names a folder; set it to the socket itself");
}

function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path, { throwIfNoEntry: false })?.isDirectory() === true;
}

/** `error`, with a remedy that works from this side of `endpoint`. */
export function explain(endpoint: string, error: unknown): unknown {
  if (!(error instanceof BearerdError)) return error;
  const { code, message } = error;
  const place = `${endpoint}, which ${SOCKET_VARIABLE} names`;
  const reworded = (text: string) => new BearerdError(code, text, error);
  if (code === "wrong_user") {
    return reworded(`${place}, is another user's; ${RUN_AS_OWNER}`);
  }
  if (code === "unknown_account" || code === "bad_credentials") {
    return reworded(`${message} (on the daemon's side of ${SOCKET_VARIABLE})`);
  }
  if (!hasCode(error, "busy", "no_answer")) return error;
  const remedy = "try later, or check the daemon and whatever forwards its socket";
  return new BearerdError(code, `no daemon answers at ${place}; ${remedy}`, { retryAfter: 1 });
}

/**
 * A reply with its token's end on this machine's clock. Counted from the reply's arrival, a sleep
 * since `askedAt` would lengthen its life.
 */
export function onOwnClock(reply: Reply, askedAt: number): Reply {
  if (typeof reply.expires_in !== "number") return reply;
  const own = Math.floor(askedAt / 1000) + reply.expires_in;
  const isOff = Math.abs(own - Number(reply.expires_at)) > CLOCK_TOLERANCE;
  return isOff ? { ...reply, expires_at: own } : reply;
}

/** What to ask the daemon for. A stand-in key means its own account. */
export function resolve(variables: Variables, account: string | undefined): string | undefined {
  if (account === undefined || isId(account)) return account && tidy(account);
  const name = tidy(account).toLowerCase();
  const keys = settings(variables, name, KEY).map(([, key]) => key);
  return standIns(variables).find(([key]) => keys.includes(key))?.[1] ?? name;
}

/**
 * Fails unless `token` fits the key, market and base URL that are set for the name `account`. The
 * daemon's account of that name may be a real one where the caller means paper.
 */
export function check(variables: Variables, account: string | undefined, token: Token): void {
  const { id, origin, market } = token;
  if (id.includes("/") || (account !== undefined && isId(account))) return;
  const [issuer = ""] = id.split("@");
  const own = (role: string) =>
    settings(variables, tidy(account ?? issuer), role, account === undefined);
  const wrapped = standIns(variables).filter(([, behind]) => behind === id);
  const isItsKey = (key: string) => {
    const digest = createHash("sha256").update(`${issuer}\0${origin}\0${key}`).digest("hex");
    return id === `${issuer}@${digest.slice(0, 16)}` || wrapped.some(([it]) => it === key);
  };
  const words = market === "virtual" ? VIRTUAL_WORDS : REAL_WORDS;
  const urls = own(BASE_URL).length > 0 ? own(BASE_URL) : settings(variables, issuer, BASE_URL);
  const misfit =
    own(KEY).find(([, key]) => !isItsKey(key)) ??
    own("MARKET").find(([, word]) => !words.includes(word.toLowerCase())) ??
    // `run` points the base URL at its gateway.
    urls.find(([, url]) => !wrapped.length && !`${url.toLowerCase()}/`.startsWith(`${origin}/`));
  if (!misfit) return;
  const cause = `${misfit[0]} is not known to fit ${id}, the daemon's account of that name`;
  throw new BearerdError("bad_setup", `${cause}; correct or unset ${misfit[0]}, or ask by id`);
}

/** The variables of the account `name` that have `role`, as `ACME_MARKET_B` is of `acme:b`. */
function settings(variables: Variables, name: string, role: string, anySuffix = false) {
  const [issuer = "", rest] = name.replace(/[^\w:-]/g, "").split(":");
  const suffix = anySuffix ? "(_[\\w-]+)?" : rest === undefined ? "" : `_${rest}`;
  // The variables' first word may be longer than the issuer's name.
  const pattern = new RegExp(`^${issuer.replaceAll("-", "_")}[A-Z]*_(${role})${suffix}$`, "i");
  const all = Object.entries(variables).map(([it, value]) => [it, tidy(value ?? "")] as const);
  return all.filter(([it, value]) => value !== "" && pattern.test(it));
}

function standIns(variables: Variables): (readonly [key: string, id: string])[] {
  const pairs = (variables.BEARERD_STAND_INS ?? "").matchAll(/(\S*?)=(\S+)/g);
  return [...pairs].map(([, key = "", id = ""]) => [key, id]);
}

function isId(account: string): boolean {
  return /[@/]/.test(account);
}
