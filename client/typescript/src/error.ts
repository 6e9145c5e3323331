// The one error type, with the daemon's own codes.

/** What went wrong. A newer daemon may send other codes. */
export type ErrorCode =
  | "ambiguous_account"
  | "bad_credentials"
  | "bad_request"
  | "bad_setup"
  | "busy"
  | "issuer_unavailable"
  | "login_required"
  | "no_answer"
  | "no_daemon"
  | "rate_limited"
  | "store_unreadable"
  | "store_unwritable"
  | "unknown_account"
  | "unsupported_version"
  | "wrong_user"
  | (string & {});

/** What a failure may carry besides its code and message. */
export interface ErrorDetails {
  retryAfter?: number | undefined;
  issuerCode?: string | undefined;
}

/** A failure, with a message that says what to do. It never holds a key, a secret or a token. */
export class BearerdError extends Error {
  override readonly name = "BearerdError";
  /** The kind of failure, for a program to act on. */
  readonly code: ErrorCode;
  /** Seconds until asking again can give another answer. */
  readonly retryAfter: number | undefined;
  /** The issuer's own code, such as `IGW00105`. */
  readonly issuerCode: string | undefined;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message);
    this.code = code;
    this.retryAfter = details.retryAfter;
    this.issuerCode = details.issuerCode;
  }
}

/** Whether `error` is ours, with one of these codes. */
export function hasCode(error: unknown, ...codes: ErrorCode[]): error is BearerdError {
  return error instanceof BearerdError && codes.includes(error.code);
}
