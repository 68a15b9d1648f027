import type { Share } from '../lock/share.js';
import type { StoreListener } from '../lock/store.js';

export interface MemoryLease {
  readonly token: string;
  readonly holder: StoreListener;
  readonly share: Share | undefined;
  expiresAt: number;
  /** Its holder has ended, and only a `minHold` or a ticket keeps the key. */
  resting: boolean;
  secret?: string | undefined;
}

/** The data that the sessions of one `MemoryLockStore` share. It sets no timer. */
export class MemoryKeys {
  available = true;
  readonly sessions = new Set<StoreListener>();
  private readonly byKey = new Map<string, MemoryLease[]>();
  /** For each key, the sessions that wait for it, in order. */
  private readonly queues = new Map<string, Set<StoreListener>>();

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

  /** Returns false if the key has no room, or another session is ahead in its queue. */
  grant(key: string, lease: MemoryLease): boolean {
    const [first = lease.holder] = this.queues.get(key) ?? [];
    const leases = this.leases(key);
    const shares = leases.map(({ share }) => share);
    if (first !== lease.holder || !hasRoom(shares, lease.share)) return false;
    this.byKey.set(key, [...leases, lease]);
    this.dequeue(key, lease.holder);
    if (lease.share) this.wakeFirst(key);
    return true;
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
    Object.assign(lease, { expiresAt: performance.now() + keepFor, resting: true, secret });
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
    this.dequeue(key, session);
    this.wakeFirst(key);
  }

  private dequeue(key: string, session: StoreListener): void {
    this.queues.get(key)?.delete(session);
    if (this.waiting(key) === 0) this.queues.delete(key);
  }

  private wakeFirst(key: string): void {
    const [first] = this.queues.get(key) ?? [];
    first?.woken(key);
  }
}

/** Whether there is room beside these holders. They share only with those of an equal limit. */
function hasRoom(holders: readonly (Share | undefined)[], wanted: Share | undefined): boolean {
  if (!wanted) return holders.length === 0;
  const taken = holders.reduce((sum, share) => sum + (share?.weight ?? 0), wanted.weight);
  return taken <= wanted.limit && holders.every((share) => share?.limit === wanted.limit);
}
