// Noticing that the variables have changed since the command was run with them.

/** The variables of a process. */
export type Variables = Record<string, string | undefined>;

/** Variables as they were. */
export class Snapshot {
  readonly #variables: Variables;
  readonly #live: () => Variables;
  /** The names to compare, and their values. */
  #compared: (readonly [string, string | undefined])[];
  #isNarrow = false;

  constructor(live: () => Variables) {
    const variables = live();
    this.#live = live;
    this.#compared = namesOf(variables).map((name) => [name, variables[name]]);
    this.#variables = Object.fromEntries(this.#compared);
  }

  /** From now on compares only those that the command listed: all take a round trip's time. */
  narrow(names: unknown): void {
    if (!Array.isArray(names)) return;
    // On Windows, `process.env` ignores the case of a name, and our copy does not.
    const ignoresCase = process.platform === "win32" && this.#live() === process.env;
    const spelled = (name: string) => (ignoresCase ? name.toUpperCase() : name);
    const values = new Map(this.#compared.map(([name, value]) => [spelled(name), value]));
    this.#compared = names.map((name) => [name, values.get(spelled(name))]);
    this.#isNarrow = true;
  }

  /** What to run the command with. A variable that cannot change the answer is taken as it is now. */
  forCommand(): Variables {
    return this.isCurrent ? this.#live() : this.#variables;
  }

  /** Whether the command would give the same answer now. */
  get isCurrent(): boolean {
    const now = this.#live();
    if (!this.#isNarrow && namesOf(now).length !== this.#compared.length) return false;
    return this.#compared.every(([name, value]) => now[name] === value);
  }
}

/** Drops the surrounding spaces and one pair of quotes, which `.env` files leave behind. */
export function tidy(value: string): string {
  const text = value.trim();
  return /^(".*"|'.*'|“.*”|‘.*’)$/s.test(text) ? text.slice(1, -1).trim() : text;
}

function namesOf(variables: Variables): string[] {
  // A loop over `process.env` reads the environment again for each name.
  if (variables === process.env) return Object.getOwnPropertyNames(variables);
  const names: string[] = [];
  // Like `execFile`, this takes inherited properties too, and skips what is undefined.
  for (const name in variables) if (variables[name] !== undefined) names.push(name);
  return names;
}
