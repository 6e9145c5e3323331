// `bearerd sandbox`, the fake LS, and a home whose keys are for it.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Home } from "./home.js";

export const QUOTE_PATH = "/stock/market-data";

/** The `fetch` options of a call for a quote. */
export const QUOTE = {
  method: "POST",
  headers: { tr_cd: "t1102", "content-type": "application/json" },
  body: JSON.stringify({ t1102InBlock: { shcode: "005930" } }),
};

/** A home with a running sandbox, and that sandbox's variables. */
export class SandboxHome extends Home {
  static async start() {
    const home = new SandboxHome();
    // A fixed lifetime keeps 07:00 in Korea out of the tests.
    const sandbox = home.spawn(["sandbox", "--lifetime", "3600"]);
    for await (const line of createInterface(sandbox.stdout)) {
      const [, name, value] = line.match(/^export (\w+)=(.*)$/);
      home.env[name] = value;
      if (name === "LS_MARKET") return home;
    }
    throw new Error("the sandbox did not start");
  }

  /** One that is closed when the node:test context `t` ends. */
  static async during(t) {
    const home = await SandboxHome.start();
    t.after(() => home.close());
    return home;
  }

  /** The sandbox's counts. */
  async stats() {
    return (await fetch(`${this.env.LS_BASEURL}/stats`)).json();
  }

  /** Issues a token behind the daemon's back, which kills the shared one. */
  async rival() {
    const body = new URLSearchParams({
      grant_type: "client_credentials",
      scope: "oob",
      appkey: this.env.LS_APPKEY,
      appsecretkey: this.env.LS_APPSECRETKEY,
    });
    const response = await fetch(`${this.env.LS_BASEURL}/oauth2/token`, { method: "POST", body });
    assert.equal(response.status, 200, await response.text());
  }

  /** Whether the sandbox takes this `Authorization` header. */
  async accepts(authorization) {
    const headers = { ...QUOTE.headers, authorization };
    const response = await fetch(this.env.LS_BASEURL + QUOTE_PATH, { ...QUOTE, headers });
    await response.arrayBuffer();
    return response.ok;
  }

  /** The process id of this home's daemon, if one runs. */
  async daemonPid() {
    return JSON.parse((await this.run(["status", "--json"])).stdout).pid;
  }

  /** Ends this home's daemon with SIGKILL, and waits until it no longer answers. */
  async killDaemon() {
    const pid = await this.daemonPid();
    process.kill(pid, "SIGKILL");
    while ((await this.daemonPid()) === pid) await sleep(10);
  }
}
