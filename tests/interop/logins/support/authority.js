// oidc-provider, which rotates refresh tokens and ends a grant when one is reused, behind a front
// that records each request and can spoil it.

import { generateKeyPairSync } from "node:crypto";
import { request as send } from "node:http";
import { buffer } from "node:stream/consumers";
import Provider from "oidc-provider";
import { serve } from "./http.js";

const SCOPES = ["read", "write", "admin"];
const HOUR = 3600;
const signingKey = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;

export class Authority {
  /** Seconds that the next access token lives. */
  lifetime = HOUR;
  rotates = true;
  denies = false;
  /** Who gives the next consent. */
  account = "alice";
  /** Every request, as `{path, fields, headers}`. */
  requests = [];
  /** Every refresh token and code that was made. */
  secrets = [];
  /** By path, `(request, forward) => reply`. With no reply, the connection is dropped. */
  faults = {};

  static async start(t, resource, { clients = [], device = false } = {}) {
    const self = new Authority();
    Object.assign(self, await serve(t, (request, response) => self.#front(request, response)));
    self.resource = resource;
    self.provider = new Provider(self.origin, self.#configuration(clients, device));
    for (const kind of ["refresh_token", "authorization_code", "device_code"]) {
      self.provider.on(`${kind}.saved`, (token) => self.secrets.push(token.jti));
    }
    const callback = self.provider.callback();
    self.inner = await serve(t, (request, response) =>
      request.url.startsWith("/interaction/")
        ? self.#interact(request, response)
        : callback(request, response),
    );
    return self;
  }

  to(path) {
    return this.requests.filter((request) => request.path === path);
  }

  grants(type) {
    return this.to("/token").filter(({ fields }) => fields.grant_type === type);
  }

  get refreshes() {
    return this.grants("refresh_token");
  }

  /** Lets `change` edit each successful JSON reply from `path`. */
  rewrite(path, change) {
    this.faults[path] = async (request, forward) => {
      const reply = await forward();
      if (reply.status >= 300) return reply;
      const body = JSON.parse(reply.body);
      change(body, request);
      return { ...reply, body: JSON.stringify(body) };
    };
  }

  /** Carries out the next token request, and keeps its reply until `release`. */
  holdTokenReply() {
    const [arrived, released] = [Promise.withResolvers(), Promise.withResolvers()];
    this.faults["/token"] = async (_, forward) => {
      delete this.faults["/token"];
      const reply = await forward();
      arrived.resolve();
      await released.promise;
      return reply;
    };
    return { arrived: arrived.promise, release: released.resolve };
  }

  /** What a live access token stands for. */
  async inspect(token) {
    const { AccessToken, ClientCredentials } = this.provider;
    const found = (await AccessToken.find(token)) ?? (await ClientCredentials.find(token));
    return found?.aud === this.resource && !found.isExpired ? found : undefined;
  }

  async approveDevice(userCode) {
    const code = await this.provider.DeviceCode.findByUserCode(userCode.replace("-", ""));
    const { scope, resource } = code.params;
    const grantId = await this.#grant(code.clientId, scope);
    await Object.assign(code, { accountId: this.account, grantId, scope, resource }).save();
  }

  #grant(clientId, scope) {
    const grant = new this.provider.Grant({ accountId: this.account, clientId });
    grant.addOIDCScope(scope);
    grant.addResourceScope(this.resource, scope);
    return grant.save();
  }

  async #interact(request, response) {
    const { params } = await this.provider.interactionDetails(request, response);
    const result = this.denies
      ? { error: "access_denied", error_description: this.denies }
      : {
          login: { accountId: this.account },
          consent: { grantId: await this.#grant(params.client_id, params.scope) },
        };
    await this.provider.interactionFinished(request, response, result);
  }

  async #front(request, response) {
    const { url, method, headers } = request;
    const body = await buffer(request);
    const { pathname: path, search } = new URL(url, this.origin);
    const fields = headers["content-type"]?.includes("json")
      ? JSON.parse(body)
      : Object.fromEntries(new URLSearchParams(body.length ? String(body) : search));
    const seen = { path, fields, headers };
    this.requests.push(seen);
    const forward = () =>
      new Promise((resolve) => {
        const onReply = async (reply) => {
          const { "content-length": _, ...rest } = reply.headers;
          resolve({ status: reply.statusCode, headers: rest, body: await buffer(reply) });
        };
        send(this.inner.origin + url, { method, headers, agent: false }, onReply)
          .on("error", () => resolve())
          .end(body);
      });
    const reply = await (this.faults[path]?.(seen, forward) ?? forward());
    if (reply) response.writeHead(reply.status, reply.headers).end(reply.body);
    else response.destroy();
  }

  #configuration(clients, device) {
    const lasting = ["Grant", "Interaction", "Session", "RefreshToken", "DeviceCode", "IdToken"];
    return {
      clients,
      jwks: { keys: [signingKey.export({ format: "jwk" })] },
      cookies: { keys: ["for tests"] },
      scopes: ["openid", "offline_access", ...SCOPES],
      clockTolerance: 0,
      findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
      rotateRefreshToken: () => this.rotates,
      renderError: (context, { error }) => {
        context.body = error;
      },
      ttl: {
        ...Object.fromEntries(lasting.map((kind) => [kind, HOUR])),
        AccessToken: () => this.lifetime,
        ClientCredentials: () => this.lifetime,
      },
      features: {
        devInteractions: { enabled: false },
        registration: { enabled: true },
        revocation: { enabled: true, allowedPolicy: () => true },
        clientCredentials: { enabled: true },
        deviceFlow: { enabled: device },
        resourceIndicators: {
          defaultResource: () => this.resource,
          useGrantedResource: () => true,
          getResourceServerInfo: () => ({ scope: SCOPES.join(" "), audience: this.resource }),
        },
      },
    };
  }
}
