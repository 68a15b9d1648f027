import type { ServerInfo } from './server-info.js';

/** Apps take up to this long to notice a new policy. */
export const POLICY_NOTICED_IN = 5000;

/**
 * Whether a `minHold` or a ticket of this length goes in the lease backup even on a server that
 * evicts nothing. Eviction may be turned on while it lasts, and unlike a lease it has no renewal
 * that would add it then.
 */
export function isAlwaysBackedUp(keptFor: number): boolean {
  return keptFor > POLICY_NOTICED_IN;
}

/** What a server may evict, and so what must be done to keep a lease on it. */
export class Eviction {
  /** `keys` means keys with an expiry, such as locks. `all` includes the lease backup. */
  mayTake: 'nothing' | 'keys' | 'all' | 'unknown' = 'unknown';
  /**
   * The last value of `evicted_keys` that stayed the same for a whole grace. While the server still
   * shows it, every evicted lease has been taken back.
   */
  stableCount = '0';
  /** When the backup replaced an evicted one, on the server's clock. Only if one slot has all keys. */
  backupSince = '0';
  /** `backupSince` of the last backup whose grace is over. */
  safeBackupSince = '0';
  private latest = { count: '0', since: -Infinity };

  get needsBackup(): boolean {
    return this.mayTake !== 'nothing';
  }

  /**
   * Whether even the member list and the backup could go. An idle app then goes on with its
   * heartbeats.
   */
  get mayTakeAll(): boolean {
    return this.mayTake === 'all' || this.mayTake === 'unknown';
  }

  get hasEvicted(): boolean {
    return Number(this.latest.count) > 0;
  }

  backupSeen(backupSince: string, isGraceOver: boolean): void {
    this.backupSince = backupSince;
    if (isGraceOver) this.safeBackupSince = backupSince;
  }

  /** Whether nothing has been evicted for a whole grace. */
  get isStable(): boolean {
    return this.latest.count === this.stableCount;
  }

  update({ evictionPolicy: policy, evictedKeys = 'unknown' }: ServerInfo, grace: number): void {
    const now = performance.now();
    if (evictedKeys !== this.latest.count) this.latest = { count: evictedKeys, since: now };
    if (now - this.latest.since >= grace) this.stableCount = evictedKeys;
    if (policy === undefined) this.mayTake = 'unknown';
    else if (policy !== 'noeviction')
      this.mayTake = policy.startsWith('volatile-') ? 'keys' : 'all';
    // Under `noeviction` the backup is still used if the server has ever evicted. An operator may
    // have turned eviction off while held keys are missing. The count shows that to all processes
    // alike.
    else if (!this.hasEvicted) this.mayTake = 'nothing';
    else if (this.mayTake !== 'all' || this.isStable) this.mayTake = 'keys';
  }
}
