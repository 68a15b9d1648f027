import type { AcquireAnswer, AcquireRequest, StoredLease } from '../store/store.js';
import type { Runtime } from '../support/runtime.js';
import { HELD_BY_ANOTHER, type KeyLock, type Queue } from './key-lock.js';
import { KeyQueue, type QueueOwner } from './key-queue.js';
import { FEWEST_FENCES, LeaseRequest, type RequestOwner } from './lease-request.js';
import { Lease } from './lease.js';

const COPY_AFTER = 256;
const COPY_AFTER_PER_KEY = 8;

/**
 * The keys that an app's calls hold or wait for.
 *
 * Most keys are wanted by one call, so all that is kept for them is its request, and then its lease.
 * A `KeyQueue` takes that over as soon as there is more to it: a second call comes, the first one
 * leaves, or the store does not simply grant the key.
 */
export class Keys implements Queue, RequestOwner, QueueOwner {
  arrivals = 0;
  private inUse = new Map<string, LeaseRequest | Lease | KeyQueue>();
  private forgotten = 0;

  constructor(private readonly runtime: Runtime) {}

  get size(): number {
    return this.inUse.size;
  }

  // From calls

  join(waiter: KeyLock): void {
    waiter.arrival ||= ++this.arrivals;
    const queue = this.queueOf(waiter.key);
    if (queue) return queue.join(waiter);
    const request = new LeaseRequest(waiter, FEWEST_FENCES, this.arrivals, this);
    request.send(this.runtime);
    this.inUse.set(waiter.key, request);
  }

  poll(waiter: KeyLock, now: number): void {
    const found = this.inUse.get(waiter.key);
    if (found && !(found instanceof Lease)) found.poll(waiter, now);
    else waiter.block(HELD_BY_ANOTHER);
  }

  leave(waiter: KeyLock): void {
    this.queueOf(waiter.key)?.leave(waiter);
  }

  /** Starts a lease that was swapped for a ticket, and so has passed all who wait. */
  addResumed(stored: StoredLease, asked: Pick<AcquireRequest, 'key' | 'ttl' | 'duration'>): Lease {
    const lease = new Lease(stored, { ...asked, fences: 1 }, this, this.runtime, performance.now());
    const queue = this.queueOf(asked.key);
    if (queue) queue.add(lease);
    else this.inUse.set(asked.key, lease);
    return lease;
  }

  // From the request and the lease of a key that has no queue

  answered(request: LeaseRequest, answer: AcquireAnswer, now: number): void {
    if (answer.kind !== 'granted' || request.isLate(answer, now))
      return this.queueOf(request.key)?.answered(request, answer, now);
    const lease = request.toLease(answer, this.runtime, now);
    this.inUse.set(request.key, lease);
    lease.admit(request.waiter);
  }

  remove({ key }: Lease): void {
    this.forget(key);
  }

  /** Nobody waits for such a key. */
  fill(): void {}

  review(): void {}

  /**
   * As keys come and go, V8 replaces the Map's table, and links the old table to the new one. Once one
   * of them is in the old generation, all later ones outlive each minor GC, with the calls that they held.
   * A copy of the Map now and then breaks that chain.
   */
  forget(key: string): void {
    this.inUse.delete(key);
    if (++this.forgotten < COPY_AFTER + this.inUse.size * COPY_AFTER_PER_KEY) return;
    this.inUse = new Map(this.inUse);
    this.forgotten = 0;
  }

  // From the store

  wake(key: string): void {
    if (!(this.inUse.get(key) instanceof Lease)) this.queueOf(key)?.wake();
  }

  wakeAll(): void {
    for (const key of Array.from(this.inUse.keys())) this.wake(key);
  }

  revoke(key: string, token: string): void {
    this.queueOf(key)?.revoke(token);
  }

  renewAll(): void {
    const leases = [...this.inUse.values()].flatMap((found) =>
      found instanceof KeyQueue ? found.leases : found instanceof Lease ? found : [],
    );
    for (const lease of leases) lease.renew(performance.now());
  }

  /** Gives the key a queue if it has none yet. Gives nothing if the key is not in use. */
  private queueOf(key: string): KeyQueue | undefined {
    const found = this.inUse.get(key);
    if (!found || found instanceof KeyQueue) return found;
    const queue = new KeyQueue(key, found, this, this.runtime);
    this.inUse.set(key, queue);
    return queue;
  }
}
