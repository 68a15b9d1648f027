import { hash, randomUUID } from 'node:crypto';
import type { GuardedKey, Pass } from '../lock/guard/guard.js';

/**
 * This process's hold on one key, as the fence's table has it. Calls that enter the key through a
 * reentrant holder or a scope share one.
 */
export class Stake {
  /** The key's row. A hash fits any key, and keeps its text out of SQL. */
  readonly row: string;
  /** What a check looks for. Fences can't serve, since two holders may have the same after a flush. */
  readonly token: string;
  readonly key: string;
  readonly fence: number;
  readonly ttl: number;
  /** Readers only shut the last writer out, so any of them may have the row. */
  readonly isReaders: boolean;
  /**
   * - `new`: no work has begun on it.
   * - `standing`: statements are checked against it.
   * - `given up`: its rows may be gone, so the next call needs a new one.
   */
  state: 'new' | 'standing' | 'given up' = 'new';
  /** The statements on their way, and the open transactions, that need its rows. */
  needs = 0;
  /** Whether more than one call has had it. */
  isShared = false;
  /** How often it has passed to a later holder within one transaction. */
  handOvers = 0;
  private readonly holds = new Map<Pass, GuardedKey>();
  private tidyAt = 8;

  constructor(key: GuardedKey, pass: Pass) {
    this.row = hash('sha256', key.name).slice(0, 32);
    this.token = randomUUID();
    this.key = key.key;
    this.fence = key.fence;
    this.ttl = pass.ttl;
    this.isReaders = pass.isReader;
    this.holds.set(pass, key);
  }

  /** Whether a call still waits for it, runs on it, or has left it to a scope. */
  get isWanted(): boolean {
    return this.state !== 'given up' && this.liveKey() !== undefined;
  }

  share(key: GuardedKey, pass: Pass): this {
    // A scope may make any number of calls, so those that are over make room.
    if (this.holds.size >= this.tidyAt) {
      for (const earlier of this.holds.keys())
        if (earlier.state === 'over') this.holds.delete(earlier);
      this.tidyAt = 2 * this.holds.size + 1;
    }
    this.holds.set(pass, key);
    this.isShared = true;
    return this;
  }

  /** Gives it up unless something needs it, and says whether it is given up. */
  retire(): boolean {
    if (this.needs === 0 && !this.isWanted) this.state = 'given up';
    return this.state === 'given up';
  }

  /** Asks Redis. */
  async isStillHeld(): Promise<boolean> {
    return (await this.liveKey()?.isStillHeld()) ?? false;
  }

  lose(reason: string): void {
    for (const key of this.holds.values()) key.lose(reason);
  }

  private liveKey(): GuardedKey | undefined {
    for (const [pass, key] of this.holds) {
      if (pass.state !== 'over') return key;
      this.holds.delete(pass);
    }
    return undefined;
  }
}
