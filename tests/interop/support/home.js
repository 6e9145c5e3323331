// A throwaway user: one folder, one environment, and the daemon that lives there.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";

/** The binary under test. */
export const BEARERD =
  process.env.BEARERD_BIN ?? join(import.meta.dirname, "../../../target/debug/bearerd");

/** A temporary home. Its commands see only the variables in `env`. */
export class Home {
  #children = new Set();

  constructor(variables = {}) {
    this.root = mkdtempSync(join(tmpdir(), "bearerd-"));
    this.folder = join(this.root, "bearerd");
    mkdirSync(this.folder, { mode: 0o700 });
    this.env = { PATH: process.env.PATH, HOME: this.root, BEARERD_HOME: this.folder, ...variables };
  }

  /** A home that is closed when the node:test context `t` ends. */
  static during(t, variables) {
    const home = new Home(variables);
    t.after(() => home.close());
    return home;
  }

  /** Writes config.toml. */
  configure(toml) {
    writeFileSync(join(this.folder, "config.toml"), toml, { mode: 0o600 });
  }

  /** Starts any program, with piped stdio. `close` kills it if it still runs. */
  spawnProgram(program, args, variables = {}) {
    const child = spawn(program, args, { cwd: this.root, env: { ...this.env, ...variables } });
    this.#children.add(child);
    child.on("exit", () => this.#children.delete(child));
    return child;
  }

  /** Starts `bearerd` with `args`. */
  spawn(args, variables) {
    return this.spawnProgram(BEARERD, args, variables);
  }

  /** Runs `bearerd` with `args` to its end, and gives `{ code, stdout, stderr }`. */
  run(args, variables) {
    const child = this.spawn(args, variables);
    child.stdin.end();
    return finished(child);
  }

  /** What an on-demand daemon has logged. */
  log() {
    const path = join(this.folder, "bearerd.log");
    return existsSync(path) ? readFileSync(path, "utf8") : "";
  }

  /** Ends its processes and its daemon, and deletes the folder. */
  async close() {
    for (const child of this.#children) child.kill("SIGKILL");
    await this.run(["stop"]);
    rmSync(this.root, { recursive: true, force: true });
  }
}

/** Waits for a child with piped output to end, and gives `{ code, stdout, stderr }`. */
export async function finished(child) {
  const ending = [once(child, "exit"), text(child.stdout), text(child.stderr)];
  const [[code], stdout, stderr] = await Promise.all(ending);
  return { code, stdout, stderr };
}
