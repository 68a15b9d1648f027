import type { ServerInfo } from '../servers/server-info.js';

/** Apps take up to this long to notice a new policy. */
export const POLICY_NOTICED_IN = 5000;

/**
 * Whether a `minHold` or a ticket is noted in the ledger even on a server that evicts nothing. The
 * policy may change while it lasts, and no renewal would note it then.
 */
export function isAlwaysNoted(keptFor: number): boolean {
  return keptFor > POLICY_NOTICED_IN;
}

/** What a server may evict, and so what must be done to keep a lease on it. */
export class Eviction {
  /** `keys` that expire, as locks do, or `all` keys, the ledger too. */
  mayTake: 'nothing' | 'keys' | 'all' | 'unknown' = 'unknown';
  /** A count of evicted keys that has stood for a whole grace. While it stands, no lease is missing. */
  oldCount = '0';
  /** Where one slot has all keys: when the ledger replaced an evicted one, on the server's clock. */
  ledgerSince = '0';
  /** The same, of the last ledger whose grace is over. */
  clearedSince = '0';
  private latest = { count: '0', since: -Infinity };

  get needsLedger(): boolean {
    return this.mayTake !== 'nothing';
  }

  get hasEvicted(): boolean {
    return Number(this.latest.count) > 0;
  }

  heard(ledgerSince: string, isGraceOver: boolean): void {
    this.ledgerSince = ledgerSince;
    if (isGraceOver) this.clearedSince = ledgerSince;
  }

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
    // An operator who sees evictions may turn them off while keys are still missing. All processes
    // must agree on the ledger, so they go on with it for as long as the count shows any.
    else if (!this.hasEvicted) this.mayTake = 'nothing';
    else if (this.mayTake !== 'all' || this.isCalm) this.mayTake = 'keys';
  }
}
