// Noticing that the variables have changed since the command was run with them.

/** The variables of a process. */
export type Variables = Record<string, string | undefined>;

/** Variables as they were. */
export class Snapshot {
  readonly #variables: Variables;
  readonly #live: () => Variables;
  #names: readonly string[] | undefined;

  constructor(live: () => Variables) {
    this.#live = live;
    this.#variables = copyOf(live());
  }

  /** From now on compares only those that the command listed: all take several round trips' time. */
  narrow(names: unknown): void {
    if (!Array.isArray(names)) return;
    this.#names = names.map((name) => spelled(String(name), this.#live()));
  }

  /** What to run the command with. A variable that cannot change the answer is taken as it is now. */
  forCommand(): Variables {
    return this.isCurrent ? this.#live() : this.#variables;
  }

  /** Whether the command would give the same answer now. */
  get isCurrent(): boolean {
    const [now, then] = [this.#live(), this.#variables];
    if (this.#names) return this.#names.every((name) => now[name] === then[name]);
    return JSON.stringify(copyOf(now)) === JSON.stringify(then);
  }
}

function copyOf(variables: Variables): Variables {
  const copy: Variables = {};
  // Not a spread: like `execFile`, this takes inherited properties too.
  for (const name in variables) copy[spelled(name, variables)] = variables[name];
  return copy;
}

// On Windows, `process.env` ignores the case of a name, and a copy of it would not.
function spelled(name: string, variables: Variables): string {
  return process.platform === "win32" && variables === process.env ? name.toUpperCase() : name;
}
