import type { StoreListener } from '../lock/store.js';

export interface MemoryLease {
  readonly token: string;
  readonly holder: StoreListener;
  expiresAt: number;
  resting: boolean;
}

/** The data that the sessions of one `MemoryLockStore` share. It sets no timer. */
export class MemoryKeys {
  available = true;
  readonly sessions = new Set<StoreListener>();
  private readonly leases = new Map<string, MemoryLease>();
  /** For each key, the sessions that wait for it, in order. */
  private readonly queues = new Map<string, Set<StoreListener>>();

  keys(): string[] {
    return [...this.leases.keys()];
  }

  lease(key: string): MemoryLease | undefined {
    const lease = this.leases.get(key);
    if (!lease || performance.now() < lease.expiresAt) return lease;
    this.leases.delete(key);
    return undefined;
  }

  /** Returns false if the key is held, or another session is ahead in its queue. */
  grant(key: string, lease: MemoryLease): boolean {
    const [first = lease.holder] = this.queues.get(key) ?? [];
    if (this.lease(key) || first !== lease.holder) return false;
    this.leases.set(key, lease);
    this.dequeue(key, lease.holder);
    return true;
  }

  /** Takes a lease away and tells its holder. Returns whether there was one. */
  revoke(key: string): boolean {
    const lease = this.lease(key);
    if (!lease) return false;
    this.leases.delete(key);
    lease.holder.revoked(key, lease.token);
    this.wakeFirst(key);
    return true;
  }

  end(key: string, lease: MemoryLease, keepFor: number): void {
    if (keepFor === 0) this.leases.delete(key);
    lease.expiresAt = performance.now() + keepFor;
    lease.resting = true;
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
