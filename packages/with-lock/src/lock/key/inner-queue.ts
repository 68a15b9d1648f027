import { isAlike, isLimited } from '../store/share.js';
import { DONE } from '../store/store.js';
import { Alarm } from '../support/alarms.js';
import { LinkedList } from '../support/linked-list.js';
import type { Runtime } from '../support/runtime.js';
import type { Grantor, Held, KeyLock, NestedQueue } from './key-lock.js';
import { HELD_BY_ANOTHER, lossOfAll } from './key-lock.js';

/**
 * Lets calls enter a key that a reentrant holder or a scope has already. They use its lease and its
 * fence, and exclude each other as they would outside.
 */
export class InnerQueue extends Alarm implements NestedQueue, Grantor {
  lastLeftAt = -Infinity;
  private readonly waiters = new LinkedList<KeyLock>();
  private readonly holders = new LinkedList<KeyLock>();
  private permitsTaken = 0;
  /** In a scope, the end of the last holder's `minHold`, which keeps the next call out. */
  private opensAt = 0;
  private isPaused = false;

  /** @param outer What has the key already. Each call in this queue keeps it. */
  constructor(
    private readonly outer: KeyLock,
    readonly held: Held,
    private readonly of: 'a reentrant holder' | 'a scope',
    private readonly runtime: Runtime,
  ) {
    super();
  }

  get hasHolder(): boolean {
    return this.holders.size > 0;
  }

  join(waiter: KeyLock): void {
    this.outer.keepers++;
    if (this.waiters.size >= this.runtime.settings.maxWaiters)
      return waiter.block({ kind: 'too many waiters' });
    this.waiters.add(waiter);
    this.ring(performance.now());
  }

  poll(waiter: KeyLock, now: number): void {
    waiter.block(now < this.opensAt ? { kind: 'busy', freeAt: this.opensAt } : HELD_BY_ANOTHER);
  }

  leave(waiter: KeyLock): void {
    this.waiters.remove(waiter);
    this.ring(performance.now());
    this.outer.letGo();
  }

  /** Lets in as many waiters as fit. */
  override ring(now: number): void {
    const loss = this.outer.lossAt(now);
    if (loss !== undefined) this.lose(loss);
    const { waiters } = this;
    while (waiters.first && now >= this.opensAt && this.hasRoomFor(waiters.first)) {
      this.admit(waiters.first, now);
    }
    const isShut = waiters.size > 0 && now < this.opensAt;
    this.runtime.alarms.set(this, isShut ? this.opensAt : Infinity);
  }

  admit(holder: KeyLock, now: number): void {
    const { share, minHold } = holder.call;
    if (!this.waiters.remove(holder)) this.outer.keepers++;
    this.holders.add(holder);
    this.permitsTaken += share?.weight ?? 0;
    if (this.of === 'a scope' && share?.limit !== Infinity) this.opensAt = now + minHold;
    holder.grant(this.held.lease, this.held.fence, this);
  }

  release(holder: KeyLock, now: number): void {
    const { call } = holder;
    this.holders.remove(holder);
    if (!call.share) this.lastLeftAt = now;
    this.permitsTaken -= call.share?.weight ?? 0;
    this.holderAbandoned();
    this.ring(now);
    this.outer.letGo();
    call.released(DONE);
  }

  holderAbandoned(): void {
    const reason = lossOfAll(this.holders);
    if (reason !== undefined) this.outer.abandon(reason);
  }

  lose(reason: string): void {
    for (const holder of this.holders.toArray()) holder.lose(reason);
    for (const waiter of this.waiters.takeAll()) waiter.block({ kind: 'lost', reason });
  }

  dismissWaiters(now: number): void {
    for (const { call, key } of this.waiters.takeAll()) call.requeue(key, now);
  }

  setPaused(isPaused: boolean, now: number): void {
    if (this.of !== 'a scope') return;
    this.isPaused = isPaused;
    this.pauseScopesWithin(isPaused, now);
    this.ring(now);
  }

  /** For the scopes that keep the key through this queue, at any depth. */
  pauseScopesWithin(isPaused: boolean, now: number): void {
    for (const { inner } of this.holders.toArray()) inner?.setPaused(isPaused, now);
  }

  private hasRoomFor({ call: { share } }: KeyLock): boolean {
    const { first } = this.holders;
    if (this.isPaused || this.held.lease.ticket) return false;
    if (!first) return true;
    if (!share || !isAlike(share, first.call.share)) return false;
    if (!isLimited(share)) return true;
    const limits = this.holders.toArray().map(({ call }) => call.share?.limit ?? 1);
    const permits = this.outer.call.share?.weight ?? Math.min(share.limit, ...limits);
    return this.permitsTaken + share.weight <= permits;
  }
}
