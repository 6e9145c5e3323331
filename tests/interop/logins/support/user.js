// A user with a home of their own: runs commands, talks on the socket, and has a stand-in browser.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { BEARERD, Home } from "../../support/home.js";
import { until } from "./http.js";

export class User {
  #home = new Home({ BEARERD_LOG: "trace" });
  folder = this.#home.folder;
  environment = this.#home.env;
  /** Every byte that a command printed or the socket gave. */
  heard = "";

  constructor() {
    this.environment.BROWSER = join(this.folder, "browser");
    const script = `#!/bin/sh\nprintf '%s\\n' "$1" >> '${this.folder}/tabs'\n`;
    writeFileSync(this.environment.BROWSER, script, { mode: 0o700 });
  }

  read(name) {
    const path = join(this.folder, name);
    return existsSync(path) ? readFileSync(path, "utf8") : "";
  }

  configure(url, settings) {
    this.#home.configure(`[server."${url}"]\n${settings}\n`);
  }

  /** The addresses that the browser was told to open. */
  get tabs() {
    return this.read("tabs").split("\n").slice(0, -1);
  }

  tab(index) {
    return until("a tab", () => this.tabs[index]);
  }

  /** A child whose `out` and `err` grow, and whose `done` adds its exit `code`. */
  spawn(program, words) {
    const child = this.#home.spawnProgram(program, words);
    for (const name of ["out", "err"]) {
      child[name] = "";
      child[`std${name}`].on("data", (bytes) => {
        child[name] += bytes;
        this.heard += bytes;
      });
    }
    child.done = once(child, "close").then(([code]) => ({ code, out: child.out, err: child.err }));
    return child;
  }

  start(...words) {
    return this.spawn(BEARERD, words);
  }

  run(...words) {
    return this.start(...words).done;
  }

  /** The output of a command that must succeed. */
  async output(...words) {
    const { code, out, err } = await this.run(...words);
    assert.equal(code, 0, err);
    return out.trim();
  }

  async fails(exitCode, message, ...words) {
    const { code, err } = await this.run(...words);
    assert.match(err, message);
    assert.equal(code, exitCode, err);
  }

  /** Runs `login`, and gives consent in the tab that it opens. Returns that tab's address. */
  async logIn(...words) {
    const opened = this.tabs.length;
    const login = this.start("login", ...words);
    await until("a tab", () => this.tabs[opened] ?? login.exitCode !== null);
    assert.ok(this.tabs[opened], login.err);
    const page = await visit(this.tabs[opened]);
    assert.equal(page.status, 200, page.text);
    assert.equal((await login.done).code, 0, login.err);
    return new URL(this.tabs[opened]);
  }

  async ask(request) {
    const socket = connect(join(this.folder, "bearerd.sock"));
    socket.write(`${JSON.stringify({ v: 1, ...request })}\n`);
    const [line] = await once(createInterface(socket), "line");
    socket.destroy();
    this.heard += line;
    return JSON.parse(line);
  }

  async account() {
    return (await this.ask({ op: "status" })).accounts[0];
  }

  reaches(state) {
    return until(state, async () => (await this.account()).state === state);
  }

  async killDaemon() {
    process.kill((await this.ask({ op: "status" })).pid, "SIGKILL");
    await until("the daemon's end", async () => (await this.run("status")).code === 69);
  }

  leave() {
    return this.#home.close();
  }
}

export function kill(child) {
  child.kill("SIGKILL");
  return child.done;
}

/** Follows redirects with cookies, as a browser does. It stops short of an address that `stopAt` matches. */
export async function visit(address, stopAt) {
  const cookies = new Map();
  let url = new URL(address);
  while (!stopAt?.test(url.pathname)) {
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { redirect: "manual", headers });
    for (const [cookie] of response.headers.getSetCookie().map((line) => line.split(";"))) {
      cookies.set(cookie.split("=")[0], cookie);
    }
    const [location, text] = [response.headers.get("location"), await response.text()];
    if (!location) return { url, status: response.status, text };
    url = new URL(location, url);
  }
  return { url };
}
