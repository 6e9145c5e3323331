// Runs the `bearerd` command, which alone knows the variables, the paths and how to start the daemon.

import { type ExecFileException, execFile } from "node:child_process";
import { tidy } from "./environment.js";
import { BearerdError } from "./error.js";
import { shippedProgram } from "./program.js";
import { decode, MAX_LINE_BYTES, type Reply } from "./wire.js";

const REMEDY = "put bearerd on PATH, or set BEARERD_BIN to it";

/** How to run `bearerd`. */
export interface CommandOptions {
  /** The executable. The default is `BEARERD_BIN`, this package's own, or `bearerd` from `PATH`. */
  program?: string | undefined;
  /** The command's whole environment. The default is this process's. */
  env?: Record<string, string | undefined> | undefined;
}

/** Runs a command that prints one reply line. `patience` is in milliseconds. */
export function runCommand(
  { program: chosen, env = process.env }: CommandOptions,
  args: string[],
  patience: number,
  input?: string,
): Promise<Reply> {
  const program = chosen ?? (tidy(env.BEARERD_BIN ?? "") || shippedProgram() || "bearerd");
  const limits = { timeout: patience, killSignal: "SIGKILL", maxBuffer: MAX_LINE_BYTES } as const;
  return new Promise((resolve, reject) => {
    // Under an MCP host, stdin and stdout carry the protocol: the child gets pipes of its own.
    const child = execFile(
      program,
      args,
      { ...limits, env, windowsHide: true },
      (end, out, err) => {
        const reply = decode(out) ?? explain(program, end, err, patience);
        reply instanceof BearerdError ? reject(reply) : resolve(reply);
      },
    );
    // A child that left without reading has printed why.
    child.stdin?.on("error", () => {}).end(input);
  });
}

/** Refuses a name that cannot be an argument, or could be mistaken for no name. */
export function checkName(what: string, name: unknown): void {
  if (typeof name === "string" && /^[^\p{Cc}\p{Cs}]{1,4096}$/u.test(name)) return;
  const rule = "a string of 1 to 4096 characters, with no control character";
  throw new BearerdError("bad_request", `${what} must be ${rule}`);
}

// Not the cause itself: it carries the child's output.
function explain(program: string, end: ExecFileException | null, stderr: string, patience: number) {
  if (end?.syscall) {
    return new BearerdError("bad_setup", `cannot run \`${program}\` (${end.code}); ${REMEDY}`);
  }
  if (end?.killed) {
    const message = `\`${program}\` did not answer in ${patience / 1000} s; run \`bearerd doctor\``;
    return new BearerdError("no_answer", message);
  }
  const said = stderr
    .replace(/\p{Cc}+/gu, " ")
    .trim()
    .slice(0, 500);
  const outcome = `${end?.signal ?? `exit ${end?.code ?? 0}`}${said && `: ${said}`}`;
  return new BearerdError("bad_setup", `\`${program}\` gave no reply (${outcome}); ${REMEDY}`);
}
