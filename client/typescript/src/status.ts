// The daemon's description of itself. Times are Unix seconds.

import type { ErrorCode, ErrorDetails } from "./error.js";
import type { Reply } from "./wire.js";

/** The daemon and its accounts. Keys and tokens are masked. */
export interface Status {
  version: string;
  pid: number;
  mode: "on_demand" | "managed";
  startedAt: number;
  /** Its executable. */
  program: string;
  /** Its socket or pipe. */
  endpoint: string;
  /** The process ids of its key holders. */
  holders: number[];
  /** Trouble that belongs to no one account. */
  warnings: string[];
  accounts: AccountStatus[];
}

/** One account. A field that does not apply is `null`. */
export interface AccountStatus {
  id: string;
  names: string[];
  market: string | null;
  origin: string;
  key: string | null;
  /** What a caller would meet now, such as `ready`, `idle` or `cooling_down`. */
  state: string;
  token: string | null;
  expiresAt: number | null;
  renewsAt: number | null;
  /** Tokens got from the issuer since the daemon started. */
  issuances: number;
  /** Tokens handed out since the daemon started. */
  fetches: number;
  /** Its turns in the shared call budget, once someone has asked for one. */
  calls: { granted: number; waited: number; refused: number; tooFast?: number } | null;
  lastError: ({ code: ErrorCode; message: string } & ErrorDetails) | null;
}

/** Reads a reply to `status`. */
export function toStatus({ ok: _, ...fields }: Reply): Status {
  return camelCased(fields) as Status;
}

function camelCased(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(camelCased);
  if (value === null || typeof value !== "object") return value;
  const rename = (name: string) => name.replace(/_(.)/g, (_, first) => first.toUpperCase());
  return Object.fromEntries(
    Object.entries(value).map(([name, field]) => [rename(name), camelCased(field)]),
  );
}
