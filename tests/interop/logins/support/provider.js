// A small MCP server and authorization server, whose habits a test changes one at a time.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { serve } from "./http.js";
import { User } from "./user.js";

export const RESOURCE = "/.well-known/oauth-protected-resource";
export const OAUTH = "/.well-known/oauth-authorization-server";
export const OPENID = "/.well-known/openid-configuration";

export const json = (status, body) => ({
  status,
  headers: { "content-type": "application/json" },
  body: JSON.stringify(body),
});

export const page = (status, body) => ({ status, headers: { "content-type": "text/html" }, body });

export const redirect = (uri, fields) => ({
  status: 302,
  headers: { location: `${uri}?${new URLSearchParams(fields)}` },
});

class Provider {
  /** Every request, as `{url, path, method, fields, headers}`. */
  requests = [];
  /** May give a reply in the place of the usual one. */
  before = () => {};
  /** Fields in the place of the usual ones, in a token reply and in a redirect. */
  issued = {};
  redirected = {};
  #challenges = new Map();
  #count = 0;

  static async start(t) {
    const self = new Provider();
    const listen = async () => (await serve(t, self.#handle.bind(self))).origin;
    [self.origin, self.issuer, self.elsewhere] = [await listen(), await listen(), await listen()];
    self.url = `${self.origin}/mcp`;
    self.challenge = `Bearer resource_metadata="${self.origin}${RESOURCE}/mcp"`;
    self.resource = { resource: self.url, authorization_servers: [self.issuer] };
    self.metadata = {
      issuer: self.issuer,
      authorization_endpoint: `${self.issuer}/authorize`,
      token_endpoint: `${self.issuer}/token`,
      registration_endpoint: `${self.issuer}/register`,
      code_challenge_methods_supported: ["S256"],
    };
    self.documents = {
      [`${self.origin}${RESOURCE}/mcp`]: self.resource,
      [self.issuer + OAUTH]: self.metadata,
    };
    return self;
  }

  /** Serves the authorization server's metadata at `url` only. */
  publishAt(url) {
    delete this.documents[this.issuer + OAUTH];
    this.documents[url] = this.metadata;
  }

  to(path) {
    return this.requests.filter((request) => request.path === path);
  }

  get refreshes() {
    return this.requests.filter(({ fields }) => fields.refresh_token);
  }

  async #handle(request, response) {
    const { method, headers } = request;
    const { origin, pathname: path, search } = new URL(request.url, `http://${headers.host}`);
    const body = await text(request);
    const fields = body.startsWith("{")
      ? JSON.parse(body)
      : Object.fromEntries(new URLSearchParams(body || search));
    const seen = { url: origin + path, path, method, fields, headers };
    this.requests.push(seen);
    const reply = this.before(seen, () => this.#answer(seen)) || this.#answer(seen);
    response.writeHead(reply.status, reply.headers).end(reply.body);
  }

  #answer({ url, fields, headers }) {
    if (this.documents[url]) return json(200, this.documents[url]);
    const id = ++this.#count;
    switch (url) {
      case this.url:
        if (headers.authorization) return json(200, { jsonrpc: "2.0", id: 0, result: {} });
        return { status: 401, headers: { "www-authenticate": this.challenge } };
      case this.metadata.registration_endpoint:
        return json(201, { ...fields, client_id: `client-${id}`, client_secret: "registered" });
      case this.metadata.authorization_endpoint:
        this.#challenges.set(`code-${id}`, fields.code_challenge);
        return redirect(fields.redirect_uri, {
          code: `code-${id}`,
          state: fields.state,
          ...this.redirected,
        });
      case this.metadata.token_endpoint: {
        const proof = createHash("sha256").update(fields.code_verifier ?? "");
        if (fields.code && this.#challenges.get(fields.code) !== proof.digest("base64url")) {
          return json(400, { error: "invalid_grant" });
        }
        const tokens = { access_token: `access-${id}`, refresh_token: `refresh-${id}` };
        return json(200, { ...tokens, token_type: "Bearer", expires_in: 3600, ...this.issued });
      }
      default:
        return { status: 404 };
    }
  }
}

/** A test with its own user and provider. */
export function habit(name, body) {
  test(name, { timeout: 90_000 }, async (t) => {
    const [user, provider] = [new User(), await Provider.start(t)];
    t.after(() => user.leave());
    const { url } = provider;
    const refresh = async () =>
      user.ask({ op: "token", account: url, refused: await user.output("token", url) });
    /** Logs in, and has a daemon that remembers nothing refresh. Gives the tab's parameters. */
    const works = async () => {
      const { searchParams } = await user.logIn(url);
      await user.output("restart");
      const reply = await refresh();
      assert.ok(reply.ok, reply.error?.message);
      return Object.fromEntries(searchParams);
    };
    /** The message of a `login` that must fail before it opens a tab. */
    const refusal = async (exitCode = 78, address = url) => {
      const opened = user.tabs.length;
      const login = user.start("login", address);
      login.stderr.on("data", () => login.err.includes("log in at") && login.kill());
      const { code, err } = await login.done;
      assert.deepEqual([code, user.tabs.length], [exitCode, opened], err);
      return err;
    };
    await body({ user, provider, url, refresh, works, refusal });
  });
}

/** The settings that a message spells out, as lines of config.toml. */
export function advisedSettings(message) {
  return [...message.matchAll(/`(\w+ = [^`]+)`/g)].map(([, setting]) => setting).join("\n");
}
