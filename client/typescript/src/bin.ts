#!/usr/bin/env node
// The `bearerd` command of the npm package. It runs the program with this process's arguments and
// streams, and ends as the program does. It never looks on PATH, where it would find itself.

import { spawn } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { isatty } from "node:tty";
import { PROGRAM_PACKAGE, shippedProgram } from "./program.js";

const EXIT_BAD_SETUP = 78;
const SIGNALS = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2"] as const;
const WINDOWS_SIGNALS = ["SIGBREAK", "SIGINT"] as const;
const isWindows = process.platform === "win32";

function fail(cause: string): never {
  const remedy = "reinstall bearerd with its optional dependencies, or install it with cargo";
  console.error(`bearerd: ${cause}; ${remedy}`);
  process.exit(EXIT_BAD_SETUP);
}

/** Whether the program has had this signal already, from the terminal that both processes share. */
function isFromTerminal(signal: NodeJS.Signals): boolean {
  return isWindows || ((signal === "SIGINT" || signal === "SIGQUIT") && [0, 1, 2].some(isatty));
}

function runAsChild(program: string, args: string[]): void {
  const signals = isWindows ? WINDOWS_SIGNALS : SIGNALS;
  // Before the child exists, so that no signal ends this process and leaves the child behind.
  for (const signal of signals) {
    process.on(signal, () => isFromTerminal(signal) || child.kill(signal));
  }
  const child = spawn(program, args, { stdio: "inherit" });
  child.on("error", (error) => fail(error.message));
  child.on("exit", (code, signal) => {
    process.exitCode = code ?? 1;
    if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
  });
}

const program = shippedProgram() ?? fail(`the package ${PROGRAM_PACKAGE} is not installed`);
const args = process.argv.slice(2);
try {
  // A failed `execve` aborts the process.
  accessSync(program, constants.X_OK);
} catch {
  fail(`${program} is not executable`);
}
// From Node 22.15 this process can become the program, so that nothing stands in between.
const { execve } = process as { execve?: (file: string, args: string[], env: object) => never };
if (execve && !isWindows) execve(program, [program, ...args], process.env);
runAsChild(program, args);
