// The arguments of one `fetch`, kept so that the same request can be sent later, or twice.

import type { Token } from "./token.js";
import type { HttpCall } from "./wire.js";

type Body = RequestInit["body"];

/** A request as it was when the caller made it. */
export class Call {
  /** The address as given, which may be relative. */
  readonly address: string;
  readonly method: string;
  readonly signal: AbortSignal | null | undefined;
  readonly #request: Request | undefined;
  readonly #init: RequestInit;

  constructor(input: string | URL | Request, init: RequestInit = {}) {
    this.#request = input instanceof Request ? input : undefined;
    this.address = this.#request?.url ?? String(input);
    this.method = (init.method ?? this.#request?.method ?? "GET").toUpperCase();
    this.signal = init.signal === undefined ? this.#request?.signal : init.signal;
    const headers = new Headers(init.headers ?? this.#request?.headers);
    this.#init = { ...init, headers, body: snapshot(init.body) };
  }

  /** Makes the body ready to be sent twice, and says whether it can be. A stream cannot. */
  async keepBody(): Promise<boolean> {
    const { body } = this.#init;
    if (body != null) return !(Symbol.asyncIterator in Object(body));
    if (!this.#request?.body) return true;
    let taken: Request;
    try {
      // A Request hides what its body was made from, but this mode refuses just the streams.
      taken = new Request(this.#request, { method: "POST", mode: "no-cors" });
    } catch {
      return false;
    }
    this.#init.body = new Blob([await taken.arrayBuffer()]);
    return true;
  }

  /** What the daemon may see of it. The query and the other headers may hold a secret. */
  describe(url: URL, names: readonly string[]): HttpCall {
    const listed = new Set(names.map((name) => name.toLowerCase()));
    const headers = [...new Headers(this.#init.headers)].filter(([name]) => listed.has(name));
    return { method: this.method, path: url.pathname, headers: Object.fromEntries(headers) };
  }

  /** Sends it with `token`. */
  send(url: URL, token: Token): Promise<Response> {
    const headers = new Headers(this.#init.headers);
    headers.set(...token.header);
    // On a redirect to another origin, `fetch` drops `Authorization` but not a server's own header.
    const follows = (this.#init.redirect ?? this.#request?.redirect ?? "follow") === "follow";
    const stay = token.tokenHeader && follows ? ({ redirect: "manual" } as const) : {};
    return fetch(this.#request ?? url, { ...this.#init, headers, ...stay });
  }
}

// As with `fetch`, the caller may change or reuse its body as soon as the call has been made.
function snapshot(body: Body): Body {
  if (body instanceof URLSearchParams) return new URLSearchParams(body);
  if (body instanceof ArrayBuffer || ArrayBuffer.isView(body)) return new Blob([body]);
  if (!(body instanceof FormData)) return body;
  const copy = new FormData();
  for (const [name, value] of body) copy.append(name, value);
  return copy;
}
