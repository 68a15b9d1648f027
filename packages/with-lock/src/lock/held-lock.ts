export interface HeldLock {
  /** In sorted order, each once. */
  readonly keys: readonly string[];
  /** Higher than the fence of every earlier holder of the key. Throws if there are several keys. */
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
}
