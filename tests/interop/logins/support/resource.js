// A protected MCP server. Each of its tools needs the scope of its own name, and says who called.

import { text } from "node:stream/consumers";
import { sendJson, serve } from "./http.js";

const METADATA_PATH = "/.well-known/oauth-protected-resource/mcp";

export class Resource {
  /** Every MCP request, as `{method, token, headers}`. */
  requests = [];
  /** Whether anything but `tools/call` needs a token. */
  guardsAll = true;
  /** Fields in the place of the usual ones. */
  metadata = {};

  static async start(t) {
    const self = new Resource();
    Object.assign(self, await serve(t, (request, response) => self.handle(request, response)));
    self.url = `${self.origin}/mcp`;
    return self;
  }

  async handle(request, response) {
    const { pathname } = new URL(request.url, this.origin);
    if (pathname === METADATA_PATH) {
      const usual = { authorization_servers: [this.authority.origin], scopes_supported: ["read"] };
      return sendJson(response, 200, { resource: this.url, ...usual, ...this.metadata });
    }
    if (pathname !== "/mcp") return response.writeHead(404).end();
    const { id, method, params } = JSON.parse((await text(request)) || "{}");
    // Tildes pad a token that is meant to be long.
    const token = request.headers.authorization?.replace(/^Bearer |~+$/g, "");
    this.requests.push({ method, token, headers: request.headers });
    const grant = token && (await this.authority.inspect(token));
    const calling = method === "tools/call";
    const challenge = (status, more = "") => {
      const value = `Bearer resource_metadata="${new URL(METADATA_PATH, this.url)}"${more}`;
      sendJson(response, status, {}, { "www-authenticate": value });
    };
    if (!grant && (calling || this.guardsAll)) return challenge(401);
    if (calling && !grant.scope.split(" ").includes(params.name)) {
      return challenge(403, `, error="insufficient_scope", scope="${params.name}"`);
    }
    if (request.method !== "POST") return response.writeHead(405).end();
    if (id === undefined) return response.writeHead(202).end();
    sendJson(response, 200, { jsonrpc: "2.0", id, result: result(method, grant) });
  }
}

function result(method, grant) {
  switch (method) {
    case "initialize":
      return {
        protocolVersion: "2025-06-18",
        capabilities: { tools: {} },
        serverInfo: { name: "protected", version: "1" },
      };
    case "tools/list":
      return { tools: [] };
    case "tools/call":
      return { content: [{ type: "text", text: grant.accountId ?? grant.clientId }] };
    default:
      return {};
  }
}
