import type { ServerInfo } from './server-info.js';

/** Apps take up to this long to notice a new policy. */
export const POLICY_NOTICED_IN = 5000;

/**
 * Whether a `minHold` or a ticket of this length goes in the ledger even on a server that evicts
 * nothing. Eviction may be turned on while it lasts, and unlike a lease it has no renewal that
 * would add it then.
 */
export function isAlwaysNoted(keptFor: number): boolean {
  return keptFor > POLICY_NOTICED_IN;
}

/** What a server may evict, and so what must be done to keep a lease on it. */
export class Eviction {
  /** `keys` means keys with an expiry, such as locks. `all` includes the ledger, which has none. */
  mayTake: 'nothing' | 'keys' | 'all' | 'unknown' = 'unknown';
  /**
   * The last value of `evicted_keys` that stayed the same for a whole grace. While the server still
   * shows it, every evicted lease has been taken back.
   */
  oldCount = '0';
  /** When the ledger replaced an evicted one, on the server's clock. Only where one slot has all keys. */
  ledgerSince = '0';
  /** `ledgerSince` of the last ledger whose grace is over. */
  clearedSince = '0';
  private latest = { count: '0', since: -Infinity };

  get needsLedger(): boolean {
    return this.mayTake !== 'nothing';
  }

  /** Whether even the roll and the ledger could go. An app keeps them in use then, however idle it is. */
  get mayTakeAll(): boolean {
    return this.mayTake === 'all' || this.mayTake === 'unknown';
  }

  get hasEvicted(): boolean {
    return Number(this.latest.count) > 0;
  }

  heard(ledgerSince: string, isGraceOver: boolean): void {
    this.ledgerSince = ledgerSince;
    if (isGraceOver) this.clearedSince = ledgerSince;
  }

  /** Whether nothing has been evicted for a whole grace. */
  get isCalm(): boolean {
    return this.latest.count === this.oldCount;
  }

  update({ evictionPolicy: policy, evictedKeys = 'unknown' }: ServerInfo, grace: number): void {
    const now = performance.now();
    if (evictedKeys !== this.latest.count) this.latest = { count: evictedKeys, since: now };
    if (now - this.latest.since >= grace) this.oldCount = evictedKeys;
    if (policy === undefined) this.mayTake = 'unknown';
    else if (policy !== 'noeviction')
      this.mayTake = policy.startsWith('volatile-') ? 'keys' : 'all';
    // Under `noeviction` the ledger is still used if the server has ever evicted. An operator may
    // have turned eviction off while keys are missing, and the count is a sign that all processes
    // read alike.
    else if (!this.hasEvicted) this.mayTake = 'nothing';
    else if (this.mayTake !== 'all' || this.isCalm) this.mayTake = 'keys';
  }
}
