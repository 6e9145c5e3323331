// Giving up on a wait.

/** An abort signal, if the caller gave one. */
export type Signal = AbortSignal | null | undefined;

/** What every call takes. */
export interface CallOptions {
  /** Rejects the call with the signal's reason. */
  signal?: Signal;
}

/** Waits for `work` until `signal` aborts. The work goes on, since others may share it. */
export function unlessAborted<T>(signal: Signal, work: () => Promise<T>): Promise<T> {
  if (!signal) return work();
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = () => reject(signal.reason);
    signal.addEventListener("abort", abort, { once: true });
    work()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", abort));
  });
}
