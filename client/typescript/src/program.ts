// Finds the program that npm installed with this package.

import { createRequire } from "node:module";

/** The optional dependency that carries the program for this machine. */
export const PROGRAM_PACKAGE = `@bearerd/${process.platform}-${process.arch}`;

/** The program's path, if that package is installed. MCP hosts leave its folder off PATH. */
export function shippedProgram(): string | undefined {
  const file = process.platform === "win32" ? "bearerd.exe" : "bearerd";
  try {
    return createRequire(import.meta.url).resolve(`${PROGRAM_PACKAGE}/bin/${file}`);
  } catch {
    return undefined;
  }
}
