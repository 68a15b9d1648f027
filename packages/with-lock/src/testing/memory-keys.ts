import { isAlike } from '../lock/store/share.js';
import type { Share, StoreListener } from '../lock/store/store.js';

export interface MemoryLease {
  readonly token: string;
  readonly holder: StoreListener;
  share: Share | undefined;
  version: number;
  expiresAt: number;
  /** Its holder has ended, and only a `minHold` or a ticket keeps the key. */
  isReserved: boolean;
  secret?: string | undefined;
  /** The secret of the ticket that it was swapped for, if it may go back to that. */
  mayReturnTo?: string;
}

const FEWEST_TO_SWEEP = 1000;

/** The data that the sessions of one `MemoryLockStore` share. It sets no timer. */
export class MemoryKeys {
  available = true;
  readonly sessions = new Set<StoreListener>();
  private readonly byKey = new Map<string, MemoryLease[]>();
  /** For each key, the sessions that wait for it, in order. */
  private readonly queues = new Map<string, Set<StoreListener>>();
  private sweepAt = FEWEST_TO_SWEEP;

  outage(): Error | undefined {
    return this.available ? undefined : new Error('The MemoryLockStore was set unavailable');
  }

  keys(): string[] {
    return [...this.byKey.keys()];
  }

  /** The leases on the key that have not run out. */
  leases(key: string): MemoryLease[] {
    const now = performance.now();
    const leases = this.byKey.get(key)?.filter(({ expiresAt }) => now < expiresAt) ?? [];
    if (leases.length === 0) this.byKey.delete(key);
    return leases;
  }

  /** How many holders with that share the session can add to the key now. */
  roomFor(key: string, session: StoreListener, wanted: Share | undefined): number {
    const [first = session] = this.queues.get(key) ?? [];
    const shares = this.leases(key).map(({ share }) => share);
    if (first !== session || !shares.every((share) => isAlike(share, wanted))) return 0;
    if (!wanted) return 1;
    const limit = Math.min(wanted.limit, ...shares.map((share) => share?.limit ?? 1));
    const taken = shares.reduce((sum, share) => sum + (share?.weight ?? 0), 0);
    return Math.floor((limit - taken) / wanted.weight);
  }

  /** For a lease that is new, or has grown. */
  grant(key: string, lease: MemoryLease): void {
    this.byKey.set(key, [...new Set([...this.leases(key), lease])]);
    this.dequeue(key, lease.holder);
    if (lease.share) this.wakeFirst(key);
    if (this.byKey.size >= this.sweepAt) this.sweep();
  }

  /** Drops the keys that have run out and were never asked for again, such as those of a job's ticks. */
  private sweep(): void {
    for (const key of this.byKey.keys()) this.leases(key);
    this.sweepAt = Math.max(this.byKey.size * 2, FEWEST_TO_SWEEP);
  }

  replace(key: string, lease: MemoryLease): void {
    this.byKey.set(key, [lease]);
  }

  /** Takes all leases away and tells their holders. Returns whether there was one. */
  revoke(key: string): boolean {
    const leases = this.leases(key);
    this.byKey.delete(key);
    for (const { holder, token } of leases) holder.revoked(key, token);
    if (leases.length > 0) this.wakeFirst(key);
    return leases.length > 0;
  }

  end(key: string, lease: MemoryLease, keepFor: number, secret: string | undefined): void {
    Object.assign(lease, { expiresAt: performance.now() + keepFor, isReserved: true, secret });
    this.leases(key);
    this.wakeFirst(key);
  }

  waiting(key: string): number {
    return this.queues.get(key)?.size ?? 0;
  }

  enqueue(key: string, session: StoreListener): void {
    this.queues.set(key, (this.queues.get(key) ?? new Set()).add(session));
  }

  withdraw(key: string, session: StoreListener): void {
    if (!this.queues.get(key)?.has(session)) return;
    this.dequeue(key, session);
    this.wakeFirst(key);
  }

  private dequeue(key: string, session: StoreListener): void {
    this.queues.get(key)?.delete(session);
    if (this.waiting(key) === 0) this.queues.delete(key);
  }

  wakeFirst(key: string): void {
    const [first] = this.queues.get(key) ?? [];
    first?.woken(key);
  }
}
