import { ignore } from '../../common/ignore.js';
import { isLimited, isSameShare } from '../store/share.js';
import type { AcquireAnswer, Busy, Failure, Share, StoredLease } from '../store/store.js';
import { Alarm } from '../support/alarms.js';
import { LinkedList } from '../support/linked-list.js';
import type { Runtime } from '../support/runtime.js';
import { HELD_BY_ANOTHER, type KeyLock, type Obstacle, type Queue } from './key-lock.js';
import { FEWEST_FENCES, LeaseRequest, type RequestOwner } from './lease-request.js';
import type { Lease } from './lease.js';
import { lifetimeOf, pauseAfter } from './retries.js';
import { SharedLease } from './shared-lease.js';

/** Beyond this many leases, new readers join one that we have, since each lease costs the store time. */
const MOST_LEASES_OF_READERS = 4;
const MOST_FENCES = 8192;

const IDLE = { is: 'idle' } as const;

/** The store has said no. It is asked again at a wake-up, or when the queue's alarm rings. */
interface Refused {
  readonly is: 'refused';
  readonly obstacle: Obstacle;
  /** From then on the obstacle may be out of date, though no wake-up has come. */
  readonly staleAt: number;
  /** What was asked for. */
  readonly share: Share | undefined;
  readonly queue: boolean;
}

export interface QueueOwner {
  /** The number of the latest waiter, on any key. */
  readonly arrivals: number;
  /** Nobody in this process holds or waits for the key any longer. */
  forget(key: string): void;
}

/** This process's waiters for a key that several calls want. It asks the store once for all of them. */
export class KeyQueue extends Alarm implements Queue, RequestOwner {
  leases: readonly Lease[] = [];
  private state: typeof IDLE | LeaseRequest | Refused = IDLE;
  private readonly waiters = new LinkedList<KeyLock>();
  private hasPlaceInStore = false;
  /**
   * The last waiter that came before this process took its place in the store's queue. On a shared key,
   * later waiters may not use that place: they would pass a writer who has queued in between.
   */
  private lastInPlace = 0;
  /** How many fences to ask for next. */
  private fences = FEWEST_FENCES;

  /** @param first What the key's first call has got so far. The queue takes it over. */
  constructor(
    private readonly key: string,
    first: LeaseRequest | Lease,
    private readonly owner: QueueOwner,
    private readonly runtime: Runtime,
  ) {
    super();
    first.owner = this;
    if (first instanceof LeaseRequest) {
      this.state = first;
      this.waiters.add(first.waiter);
      this.lastInPlace = first.lastArrival;
    } else this.add(first);
  }

  // Waiters

  join(waiter: KeyLock): void {
    if (this.waiters.size >= this.runtime.settings.maxWaiters)
      return waiter.block({ kind: 'too many waiters' });
    this.waiters.add(waiter, this.firstAfter(waiter));
    this.review();
  }

  poll(waiter: KeyLock, now: number): void {
    if (this.state.is === 'refused' && now >= this.state.staleAt) this.ask();
    const { state } = this;
    if (state.is === 'asking') state.poll(waiter);
    else waiter.block(state.is === 'refused' ? state.obstacle : this.heldHere(now));
  }

  leave(waiter: KeyLock): void {
    if (this.waiters.remove(waiter)) this.review();
  }

  /** The waiter before which this one belongs. There is one only if it comes back after losing its grant. */
  private firstAfter({ arrival }: KeyLock): KeyLock | undefined {
    if ((this.waiters.last?.arrival ?? 0) < arrival) return undefined;
    let waiter = this.waiters.first;
    while (waiter && waiter.arrival < arrival) waiter = waiter.next;
    return waiter;
  }

  private heldHere(now: number): Obstacle {
    const reservedFor = this.leases[0]?.reservedFor(now) ?? 0;
    return reservedFor > 0 ? { kind: 'busy', freeAt: now + reservedFor } : HELD_BY_ANOTHER;
  }

  // Leases

  add(lease: Lease): void {
    lease.owner = this;
    this.leases = [...this.leases, lease];
  }

  fill(lease: Lease, now: number): void {
    const { waiters } = this;
    for (let next = waiters.first; next && lease.admits(next, now); next = waiters.first) {
      waiters.remove(next);
      lease.admit(next);
    }
  }

  /** The next lease gets few more fences than this one has used, since unused ones move the store's counter on too. */
  remove(lease: Lease): void {
    const wanted = lease.served * (lease.served === lease.fences ? 8 : 2);
    const needed = lease.isShared ? 0 : Math.min(wanted, MOST_FENCES);
    this.fences = Math.max(needed, FEWEST_FENCES);
    this.leases = this.leases.filter((other) => other !== lease);
  }

  revoke(token: string): void {
    if (this.state.is === 'asking') (this.state.revokedTokens ??= []).push(token);
    this.leases.find((lease) => lease.token === token)?.lose('it was released by force');
  }

  private get hasPlainHolder(): boolean {
    return this.leases.length > 0 && this.leases[0]?.isShared === false;
  }

  // Asking the store

  /** Asks, unless a request is under way, or the last refusal holds for the first waiter too. */
  review(): void {
    const { state } = this;
    if (state.is === 'asking') return;
    if (state.is === 'idle' ? !this.hasPlainHolder : !holdsFor(state, this.waiters.first))
      this.ask();
  }

  wake(): void {
    if (this.state.is === 'refused') this.ask();
    else if (this.state.is === 'asking') this.state.wasWoken = true;
  }

  override ring(): void {
    this.ask();
  }

  /** Asks for the first waiter, if the key can have another holder. The queue ends if nobody is left. */
  private ask(followsLateGrant = false): void {
    const { key, runtime } = this;
    const waiter = this.waiters.first;
    if (this.state.is === 'refused') runtime.alarms.clear(this);
    this.state = IDLE;
    if (this.hasPlainHolder) return;
    if (!waiter || (this.hasPlaceInStore && !this.mayUsePlace(waiter))) {
      this.hasPlaceInStore = false;
      runtime.store.withdraw(key);
    }
    if (!waiter && this.leases.length === 0) this.owner.forget(key);
    if (!waiter) return;
    if (!this.hasPlaceInStore) this.lastInPlace = this.owner.arrivals;
    const request = (this.state = new LeaseRequest(waiter, this.fences, this.lastInPlace, this));
    request.followsLateGrant = followsLateGrant;
    if (request.share) this.askForMore(request, request.share);
    request.send(runtime);
  }

  /** On a shared key, one request serves the like waiters behind the first, and adds them to a lease that we have. */
  private askForMore(request: LeaseRequest, share: Share): void {
    const { waiter } = request;
    const most = isLimited(share) ? Math.floor(share.limit / share.weight) : 1;
    for (let { next } = waiter; next && request.holders < most; next = next.next) {
      if (!request.fits(next) || !this.mayUsePlace(next)) break;
      request.holders++;
    }
    if (this.leases.length < (isLimited(share) ? 1 : MOST_LEASES_OF_READERS)) return;
    const now = performance.now();
    request.growing = this.leases.find(
      (lease): lease is SharedLease =>
        lease instanceof SharedLease && lease.canGrowFor(waiter, now),
    );
    request.joins = request.growing?.startGrowing();
  }

  private mayUsePlace(waiter: KeyLock): boolean {
    return !waiter.call.share || waiter.arrival <= this.lastInPlace;
  }

  /** The state stays `asking` until the leases have changed, so that a loss meanwhile sends no second request. */
  answered(request: LeaseRequest, answer: AcquireAnswer, now: number): void {
    const added = answer.kind === 'joined' ? answer.holders * (request.share?.weight ?? 0) : 0;
    request.growing?.stopGrowing(added, this.lastInPlace, now);
    const isRefusal = answer.kind === 'busy' || answer.kind === 'failed';
    const isLate = answer.kind === 'granted' && request.isLate(answer, now);
    if (answer.kind === 'granted') this.use(answer, request, isLate, now);
    this.state = IDLE;
    if (!isRefusal) this.hasPlaceInStore = false;

    if (isRefusal) this.refused(request, answer, now);
    // One late grant may be our own pause. Two in a row say that the store is too slow.
    else if (isLate && request.followsLateGrant) this.refused(request, lateGrant(), now);
    if (isLate && !request.followsLateGrant) this.ask(true);
    else this.review();

    for (const waiter of request.polled ?? [])
      if (waiter.state.is !== 'held' && this.waiters.has(waiter)) this.poll(waiter, now);
    if (request.wasWoken && isRefusal) this.wake();
  }

  /** Gives a new lease to the first waiters, or back to the store. */
  private use(stored: StoredLease, request: LeaseRequest, isLate: boolean, now: number): void {
    const waiter = this.waiters.first;
    const isRevoked = request.revokedTokens?.includes(stored.token);
    if (isLate || isRevoked || !waiter || !request.fits(waiter))
      return stored.release(0, undefined, ignore);
    const lease = request.toLease(stored, this.runtime, now);
    this.add(lease);
    this.waiters.remove(waiter);
    lease.admit(waiter);
    if (!(lease instanceof SharedLease)) return;
    this.fill(lease, now);
    lease.giveBackSpare(now);
  }

  private refused(request: LeaseRequest, answer: Busy | Failure, now: number): void {
    const { share, queue } = request;
    const staleAt = now + lifetimeOf(answer) + 1;
    const busy: Obstacle =
      answer.kind === 'busy' && answer.isReserved
        ? { kind: 'busy', freeAt: staleAt }
        : HELD_BY_ANOTHER;
    if (answer.kind === 'busy') this.hasPlaceInStore ||= queue;
    else if (answer.final) request.polled = this.waiters.toArray();
    const obstacle = answer.kind === 'failed' ? answer : busy;
    this.state = { is: 'refused', obstacle, staleAt, share, queue };
    this.runtime.alarms.set(this, now + pauseAfter(answer));
  }
}

/**
 * Whether a refusal holds for this waiter too. It does not for another share, which may fit, nor for
 * a call that waits if the request took no place in the store's queue.
 */
function holdsFor({ share, queue }: Refused, waiter: KeyLock | undefined): boolean {
  if (!waiter) return false;
  return isSameShare(share, waiter.call.share) && (queue || waiter.call.wait === 0);
}

function lateGrant(): Failure {
  return { kind: 'failed', cause: new Error('The answer came after half of the lease had passed') };
}
