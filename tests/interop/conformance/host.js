// A bare MCP host on a child's stdio. An SDK's client would filter and repair messages itself, and
// so hide what the bridge does.

import { once } from "node:events";
import { createInterface } from "node:readline";

const STATELESS_SINCE = "2026-07-28";
const UNSUPPORTED_VERSION = -32022;
const clientInfo = { name: "conformance-host", version: "1.0.0" };
const capabilities = { elicitation: {}, roots: {}, sampling: {} };

export class Host {
  #child;
  #version;
  #waiting = new Map();
  #lastId = 0;

  constructor(child, version) {
    this.#child = child;
    this.#version = version;
    const lines = createInterface({ input: child.stdout });
    lines.on("line", (line) => this.#receive(JSON.parse(line)));
    lines.on("close", () => {
      for (const settle of this.#waiting.values()) settle({ error: { message: "stdout closed" } });
    });
  }

  get #stateless() {
    return this.#version >= STATELESS_SINCE;
  }

  /** Opens the conversation, where its era has an opening. */
  async open() {
    if (this.#stateless) return;
    await this.request("initialize", { protocolVersion: this.#version, capabilities, clientInfo });
    this.#send({ method: "notifications/initialized" });
  }

  /** Gives the final result, having answered any questions on the way. An error reply throws. */
  async request(method, params = {}) {
    let reply = await this.#exchange(method, params);
    const { code, data } = reply.error ?? {};
    if (code === UNSUPPORTED_VERSION && data.supported.includes(this.#version)) {
      reply = await this.#exchange(method, params);
    }
    if (reply.error) throw new Error(`${method}: ${reply.error.message}`);
    const { resultType, inputRequests = {}, requestState } = reply.result;
    if (!this.#stateless || resultType !== "input_required") return reply.result;
    const answers = Object.entries(inputRequests).map(([key, asked]) => [key, fillForm(asked)]);
    const inputResponses = Object.fromEntries(answers);
    return this.request(method, { ...params, inputResponses, requestState });
  }

  /** Closes stdin, and waits for the child to leave. */
  async close() {
    this.#child.stdin.end();
    await once(this.#child, "exit");
  }

  #exchange(method, params) {
    const id = ++this.#lastId;
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": this.#version,
      "io.modelcontextprotocol/clientInfo": clientInfo,
      "io.modelcontextprotocol/clientCapabilities": capabilities,
    };
    this.#send({ id, method, params: this.#stateless ? { ...params, _meta } : params });
    return new Promise((settle) => this.#waiting.set(id, settle));
  }

  #send(message) {
    this.#child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  #receive(message) {
    if (!message.method) this.#waiting.get(message.id)(message);
    else if ("id" in message) this.#send({ id: message.id, result: fillForm(message) });
  }
}

/** A user who accepts an elicitation as it is shown. */
function fillForm({ params }) {
  const fields = Object.entries(params.requestedSchema.properties);
  const content = fields.map(([name, field]) => [name, field.default ?? true]);
  return { action: "accept", content: Object.fromEntries(content) };
}
