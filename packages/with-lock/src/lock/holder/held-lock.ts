export interface HeldLock {
  /** In sorted order, each once. */
  readonly keys: readonly string[];
  /** Higher than the fence of every earlier holder of the key. Throws if there are several keys, or the key is shared. */
  readonly fence: number;
  /** The fence of one of this lock's keys, or of a key that an enclosing call holds. */
  fenceOf(key: string): number;
  /** Aborts, with a `LockLostError`, when the lock is lost. */
  readonly signal: AbortSignal;
  /** Throws a `LockLostError` unless the lock is held. It reads the clock, and asks no server. */
  assertHeld(): void;
}

export interface LockHandle extends HeldLock, AsyncDisposable {
  /** Rejects with a `LockLostError` if the lock was lost. A second call does nothing. */
  release(): Promise<void>;
  /**
   * Releases this handle, but keeps the key taken for that many milliseconds, with no process behind
   * it. `resume` swaps the ticket for a new handle. A shared key can't be detached.
   */
  detach(time: number | string): Promise<string>;
}

/** One process's part in choosing a leader. */
export interface Leadership {
  /** Whether the work runs here now, and has not been told to stop. */
  readonly leading: boolean;
  /** Aborts the work's signal, and resolves once the work has settled and the key is released. */
  stop(): Promise<void>;
}
