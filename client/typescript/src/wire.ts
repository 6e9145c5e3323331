// Lines of the protocol. No error repeats one, since it may hold a token.

import { BearerdError } from "./error.js";

/** The longest line that the daemon sends. */
export const MAX_LINE_BYTES = 1 << 20;

/** The fields of a successful reply. */
export type Reply = Readonly<Record<string, unknown>>;

/** As much of a request as the daemon needs to name it. */
export interface HttpCall {
  method: string;
  path: string;
  headers: Record<string, string>;
}

/** What a client can ask. */
export type Operation =
  | { op: "token"; account: string | undefined; refused?: string | undefined }
  | {
      op: "pace";
      account: string;
      call: string;
      request?: HttpCall;
      waited_ms: number;
      after_too_fast?: true;
    }
  | { op: "watch"; account: string }
  | { op: "judge"; account: string; status: number; body: string }
  | { op: "status" }
  | { op: "store_load" | "store_clear"; name: string }
  | { op: "store_save"; name: string; text: string };

/** The line to send, with its newline. */
export function encode(operation: Operation): string {
  return `${JSON.stringify({ v: 1, ...operation })}\n`;
}

/** The success or the failure that a line tells of, or nothing if it is no reply. */
export function decode(line: string): Reply | BearerdError | undefined {
  try {
    const reply = JSON.parse(line);
    if (reply.ok === true) return reply;
    const { code, message, retry_after, issuer_code } = reply.error;
    if (typeof code !== "string" || typeof message !== "string") return undefined;
    return new BearerdError(code, message, { retryAfter: retry_after, issuerCode: issuer_code });
  } catch {
    return undefined;
  }
}

/** A field that the reply must have. */
export function textField(reply: Reply, name: string): string {
  const value = reply[name];
  if (typeof value !== "string") throw garbled();
  return value;
}

/** The failure for anything that is not this protocol. */
export function garbled(): BearerdError {
  const remedy = "run `bearerd restart`, and use the same release of bearerd and of this package";
  return new BearerdError("no_answer", `the daemon's reply makes no sense; ${remedy}`);
}
