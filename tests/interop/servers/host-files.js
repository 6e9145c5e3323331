// Hosts' files as people save them, each with the same eight servers, and how each host reads its own.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse as parseJsonc } from "jsonc-parser";
import { parse as parseToml, stringify as toToml } from "smol-toml";
import { CLIENT, TOKENS } from "./servers.js";

/** What each file that can have comments has in one. */
export const COMMENT = "업무용: ask Jin before removing one";

const BOM = "\ufeff";
const crlf = (text) => text.replaceAll("\n", "\r\n");
const bearer = (name) => ({ Authorization: `Bearer ${TOKENS[name]}` });
const json = (value, indent = 2) => `${JSON.stringify(value, null, indent)}\n`;
const commented = (text) => text.replace(/^([ \t]*)"sdk":/m, `$1// ${COMMENT}\n$&`);
const trailingCommas = (text) => text.replace(/([^,{[\s])(\n\s*[}\]])/g, "$1,$2");
const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

/** The eight as stdio entries: seven through mcp-remote, and the local one. */
function stdioEntries(urls) {
  const remote = (...args) => ({ command: "npx", args: ["-y", "mcp-remote", ...args] });
  const client = JSON.stringify({ client_id: CLIENT.id, client_secret: CLIENT.secret });
  return {
    sdk: remote(urls.sdk),
    proxy: { command: "npx", args: ["mcp-remote@latest", urls.proxy] },
    memory: remote(urls.memory, "--transport", "http-only"),
    secret: remote(
      urls.secret,
      new URL(CLIENT.redirect).port,
      "--static-oauth-client-info",
      client,
    ),
    pasted: {
      // biome-ignore lint/suspicious/noTemplateCurlyInString: mcp-remote expands it.
      ...remote(urls.pasted, "--header", "Authorization:${AUTH_HEADER}"),
      env: { AUTH_HEADER: bearer("pasted").Authorization },
    },
    sse: remote(urls.sse, "--transport", "sse-only"),
    lan: remote(urls.lan, "--allow-http", "--header", `Authorization: Bearer ${TOKENS.lan}`),
    notes: {
      command: process.execPath,
      args: [join(import.meta.dirname, "notes.js")],
      env: { NOTES_BASE_URL: urls.notes, NOTES_TOKEN: TOKENS.notes },
    },
  };
}

function readJsonc(text) {
  const errors = [];
  const value = parseJsonc(text.replace(BOM, ""), errors, { allowTrailingComma: true });
  assert.deepEqual(errors, []);
  return value;
}

/**
 * By the host's name: the file's `path` in the home, its `text` before the move, and the
 * `entries` in a text, as `{command, args, env}`.
 */
export const HOSTS = {
  "claude-code": {
    path: ".claude.json",
    text: (urls, stdio) =>
      json({
        numStartups: 41,
        hasCompletedOnboarding: true,
        mcpServers: {
          ...mapValues(stdio, (entry) => ({ type: "stdio", ...entry })),
          sdk: { type: "http", url: urls.sdk },
          pasted: { type: "http", url: urls.pasted, headers: bearer("pasted") },
          sse: { type: "sse", url: urls.sse },
        },
      }),
    entries: (text) => JSON.parse(text).mcpServers,
  },
  codex: {
    path: ".codex/config.toml",
    linkedTo: "dotfiles/codex.toml",
    text: (urls, stdio) =>
      `check_for_update_on_startup = false\n\n# ${COMMENT}\n${toToml({
        mcp_servers: {
          ...stdio,
          proxy: { url: urls.proxy, startup_timeout_sec: 30 },
          pasted: { url: urls.pasted, http_headers: bearer("pasted") },
        },
        analytics: { enabled: false },
      })}`,
    entries: (text) => parseToml(text).mcp_servers,
  },
  gemini: {
    path: ".gemini/settings.json",
    text: (urls, stdio) =>
      commented(
        json({
          privacy: { usageStatisticsEnabled: false },
          mcpServers: {
            ...stdio,
            memory: { httpUrl: urls.memory, timeout: 30000 },
            pasted: { httpUrl: urls.pasted, headers: bearer("pasted") },
            sse: { url: urls.sse },
          },
        }),
      ),
    entries: (text) => readJsonc(text).mcpServers,
  },
  opencode: {
    path: ".config/opencode/opencode.jsonc",
    linkedTo: "dotfiles/opencode.jsonc",
    text: (urls, stdio) => {
      const local = ({ command, args, env }) => ({
        type: "local",
        command: [command, ...args],
        environment: env,
      });
      const mcp = {
        ...mapValues(stdio, local),
        sdk: { type: "remote", url: urls.sdk, enabled: true },
        pasted: { type: "remote", url: urls.pasted, headers: bearer("pasted") },
      };
      return commented(trailingCommas(json({ autoupdate: false, mcp }, "\t")));
    },
    entries: (text) =>
      mapValues(readJsonc(text).mcp, ({ command: [command, ...args] = [], environment }) => ({
        command,
        args,
        env: environment,
      })),
  },
  vscode: {
    path: ".config/Code/User/mcp.json",
    text: (urls, stdio) => {
      const servers = { ...stdio, proxy: { type: "http", url: urls.proxy } };
      return BOM + crlf(commented(trailingCommas(json({ servers, inputs: [] }, 4))));
    },
    entries: (text) => readJsonc(text).servers,
  },
};

/** Saves each host's file in the folder `root`. */
export function saveFiles(root, urls) {
  for (const { path, linkedTo, text } of Object.values(HOSTS)) {
    const [seen, real] = [join(root, path), join(root, linkedTo ?? path)];
    for (const file of [seen, real]) mkdirSync(dirname(file), { recursive: true });
    writeFileSync(real, text(urls, stdioEntries(urls)), { mode: 0o640 });
    if (linkedTo) symlinkSync(real, seen);
  }
}

/** The text of each host's file, by the host's name. */
export function readFiles(root) {
  return mapValues(HOSTS, ({ path }) => readFileSync(join(root, path), "utf8"));
}
