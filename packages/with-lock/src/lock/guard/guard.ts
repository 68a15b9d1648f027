/** A system beside the store, such as a database, that must admit a holder before its work starts. */
export interface Guard {
  /** How errors refer to it. */
  readonly name: string;
  /**
   * Asked once a call has all of its keys. It answers until it has admitted or failed the pass, or
   * the pass is no longer wanted. It may answer at once, and must not throw.
   */
  admit(pass: Pass, answer: (answer: GuardAnswer) => void): void;
  /** Why it could admit no holder of that app right now, if that is known. See `Pass.appSince`. */
  outage(appSince: number): Error | undefined;
}

export type GuardAnswer =
  | { readonly kind: 'admitted' }
  /** An earlier holder of the key has not finished there. It is to be repeated while it is so. */
  | { readonly kind: 'blocked'; readonly key: string; readonly why: string }
  | { readonly kind: 'failed'; readonly cause: Error };

/** One call's hold on its keys, as guards see it. */
export interface Pass {
  readonly keys: readonly GuardedKey[];
  /** A reader must come after the last plain holder, but nothing of its own is guarded. */
  readonly isReader: boolean;
  readonly ttl: number;
  readonly wait: number;
  /** When its app was made, by `performance.now()`. */
  readonly appSince: number;
  /**
   * - `asking`: the call waits for the guards.
   * - `running`: its work runs.
   * - `kept`: its work has ended, and a scope keeps its keys.
   * - `over`: it has ended, or the call has left without running.
   */
  readonly state: 'asking' | 'running' | 'kept' | 'over';
  /** Whether the call is beneath that scope, and the scope is still open. */
  isWithin(scope: object): boolean;
  /**
   * Says that something is on its way to the guard. If the work ends without waiting for it, the
   * keys are kept until the returned function is called, for `storeTimeout` at most.
   */
  use(): () => void;
}

export interface GuardedKey {
  readonly key: string;
  /** The key with its store's namespace. Keys with the same name are the same lock. */
  readonly name: string;
  readonly fence: number;
  /** Calls that enter the key through a reentrant holder or a scope have the same lease and fence. */
  readonly lease: object;
  /** Asks the store whether the key is still held. It rejects if the store can't say. */
  isStillHeld(): Promise<boolean>;
  /** Tells all calls that have the key through this lease, unless the pass is over. */
  lose(reason: string): void;
}

// An app can load the ESM and the CommonJS build at once, and both must ask the same guards.
const GUARDS = Symbol.for('nestjs-with-lock:guards');
const shared = globalThis as { [GUARDS]?: Guard[] };

/** All apps of the process ask these. While there are none, a call only looks at the length. */
export const guards: Guard[] = (shared[GUARDS] ??= []);
