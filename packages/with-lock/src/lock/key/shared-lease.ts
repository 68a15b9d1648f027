import { ignore } from '../../common/ignore.js';
import { isLimited } from '../store/share.js';
import type { AcquireRequest, LeaseCallback, Permits, Share, StoredLease } from '../store/store.js';
import { DONE } from '../store/store.js';
import { LinkedList } from '../support/linked-list.js';
import type { Runtime } from '../support/runtime.js';
import { lossOfAll, type KeyLock, type ReleaseListener } from './key-lock.js';
import { Lease, type LeaseOwner } from './lease.js';

/** A holder past its `maxHold` keeps its permits for at least this part of a `ttl`, as a lease of its own would. */
const ABANDONED_FOR = 0.6;
const NOBODY: ReleaseListener = { released: ignore };

interface SharedRequest extends AcquireRequest {
  readonly minHold: number;
  readonly lastArrival: number;
}

/**
 * A lease whose holders run side by side: readers, or calls under a limit. A process's holders have one
 * between them, so that the store's work does not grow with their number.
 */
export class SharedLease extends Lease {
  override readonly isShared = true;
  private readonly present = new LinkedList<KeyLock>();
  private readonly limit: number;
  /** That of its first holder. */
  private readonly minHold: number;
  /** The last waiter that may use it. A later one would pass a writer who has queued in the store meanwhile. */
  private lastArrival: number;
  /** What the store has granted. Readers take no permits, so they have none. */
  private granted: Permits | undefined;
  private taken = 0;
  /** While the store is asked for more permits, none can be given back. Holders that leave meanwhile wait here. */
  private leavers: ReleaseListener[] | undefined = undefined;
  /** Holders that have left, and wait for the store to say that the lease was still there. */
  private readonly unconfirmed = new Set<ReleaseListener>();
  /** When each abandoned holder was first seen to be so. */
  private abandonedAt: WeakMap<KeyLock, number> | undefined = undefined;

  constructor(
    stored: StoredLease,
    request: SharedRequest,
    share: Share,
    owner: LeaseOwner,
    runtime: Runtime,
    now: number,
  ) {
    super(stored, request, owner, runtime, now);
    this.limit = share.limit;
    this.minHold = request.minHold;
    this.lastArrival = request.lastArrival;
    this.granted = isLimited(share)
      ? { count: share.weight * stored.holders, version: 0 }
      : undefined;
  }

  override admits(waiter: KeyLock, now: number): boolean {
    if (!this.suits(waiter) || !this.isOpen(now) || waiter.arrival > this.lastArrival) return false;
    if (!this.granted) return true;
    return this.reservedFor(now) === 0 && this.taken + weightOf(waiter) <= this.granted.count;
  }

  override admit(holder: KeyLock): void {
    this.present.add(holder);
    this.taken += weightOf(holder);
    this.served++;
    holder.grant(this, Number.NaN, this);
  }

  override release(holder: KeyLock, now: number): void {
    const isLost = this.lossAt(now) !== undefined;
    // Only the last holder releases a lost lease, since the work of the others may go on until then.
    if (!this.remove(holder) || (isLost && this.present.first)) return holder.call.released(DONE);
    if (isLost) return this.end(now, holder.call);
    this.owner.fill(this, now);
    this.giveBackSpare(now, holder.call);
    this.owner.review();
  }

  override holderAbandoned(): void {
    const reason = lossOfAll(this.present);
    if (reason !== undefined) this.lose(reason);
  }

  /**
   * Whether the store may add the waiter to this lease. The permits of a lease under a `minHold` all
   * end together, so only calls that were granted together share one.
   */
  canGrowFor(waiter: KeyLock, now: number): boolean {
    const isReserved = this.granted && (this.minHold > 0 || this.reservedFor(now) > 0);
    return this.isHeld && this.suits(waiter) && !isReserved;
  }

  /** The store is about to be asked to add holders. Gives what that request says of this lease. */
  startGrowing(): AcquireRequest['joins'] {
    const { count, version } = this.granted ?? { count: 0, version: 0 };
    if (this.granted) this.leavers = [];
    return { lease: this.stored, permits: { count, version: version + 1 } };
  }

  /** @param added The permits of the holders that the store has added, if any. */
  stopGrowing(added: number, lastArrival: number, now: number): void {
    const { granted, leavers = [] } = this;
    this.leavers = undefined;
    // A request that failed may still have added permits in the store, as version + 1. With
    // version + 2, the next renewal overwrites them.
    this.granted = granted && { count: granted.count + added, version: granted.version + 2 };
    if (added > 0 && this.isHeld) {
      this.openedAt = now;
      this.lastArrival = lastArrival;
      this.owner.fill(this, now);
    }
    if (leavers.length === 0 && !this.isHeld) return;
    const all: ReleaseListener = {
      released: (answer) => leavers.forEach((leaver) => leaver.released(answer)),
    };
    this.giveBackSpare(now, leavers.length > 0 ? all : undefined);
  }

  /** Gives the store what no holder needs: some permits, or the whole lease. Tells a holder that has just left. */
  giveBackSpare(now: number, leaver?: ReleaseListener): void {
    const { granted, taken } = this;
    if (leaver) this.leavers?.push(leaver);
    if (this.leavers) return;
    if (!this.present.first) return this.end(now, leaver ?? NOBODY);
    if (granted && taken < granted.count && this.isHeld && this.reservedFor(now) === 0) {
      const fewer = (this.granted = { count: taken, version: granted.version + 1 });
      this.stored.shrink(fewer, this.confirmationFor(leaver ?? NOBODY));
    } else if (leaver && this.isInDoubt(now)) this.verify(now, this.confirmationFor(leaver));
    else leaver?.released(DONE);
    this.holderAbandoned();
  }

  protected override holders(): KeyLock[] {
    return this.present.toArray();
  }

  protected override get permits(): Permits | undefined {
    return this.granted;
  }

  /** Gives back the permits of holders that were abandoned long enough ago, though their work may still run. */
  protected override beforeRenewal(now: number): void {
    if (!this.granted || !this.isHeld) return;
    for (const holder of this.holders()) {
      if (holder.lossReason === undefined) continue;
      const since = this.abandonedAt?.get(holder);
      if (since === undefined) (this.abandonedAt ??= new WeakMap()).set(holder, now);
      else if (now - since >= this.ttl * ABANDONED_FOR) this.remove(holder);
    }
    this.giveBackSpare(now);
  }

  /** Permits that only a `minHold` keeps are given back at a renewal, so one is due when that ends. */
  protected override nextRenewal(): number {
    const isReserved = this.granted && this.reservedUntil > performance.now();
    return Math.min(super.nextRenewal(), isReserved ? this.reservedUntil : Infinity);
  }

  /** The answer to the release also serves those who have left earlier, and have not had theirs. */
  protected override end(now: number, listener: ReleaseListener): void {
    if (this.isReleased) return listener.released(DONE);
    super.end(now, {
      released: (answer) => {
        listener.released(answer);
        for (const one of this.unconfirmed) if (this.unconfirmed.delete(one)) one.released(answer);
      },
    });
  }

  /** Gives the callback that passes the store's answer on to a holder that has left. */
  private confirmationFor(leaver: ReleaseListener): LeaseCallback {
    // A call may leave one lease twice, and awaits an answer each time. So each gets an object of its own.
    const once: ReleaseListener = { released: (answer) => leaver.released(answer) };
    this.unconfirmed.add(once);
    return (answer) => {
      // If this request had to be sent again, our own release may have overtaken it. That one's answer counts then.
      if (answer.kind !== 'done' && this.isReleased) return;
      if (this.unconfirmed.delete(once)) once.released(answer);
    };
  }

  /** Returns false if it had been removed already. */
  private remove(holder: KeyLock): boolean {
    const wasPresent = this.present.remove(holder);
    if (wasPresent) this.taken -= weightOf(holder);
    return wasPresent;
  }

  /** Whether the waiter wants this kind of lease. */
  private suits({ call }: KeyLock): boolean {
    if (call.ttl !== this.ttl || call.share?.limit !== this.limit) return false;
    return !this.granted || call.minHold === this.minHold;
  }
}

function weightOf({ call }: KeyLock): number {
  return call.share?.weight ?? 1;
}
