import { ignore } from '../../ignore.js';
import type { Runtime } from '../runtime.js';
import { isLimited, type Share } from '../share.js';
import { RELEASED, type AcquireAnswer, type Busy, type Failure, type Grant } from '../store.js';
import { Alarm } from '../support/alarms.js';
import { LinkedList } from '../support/linked-list.js';
import type { Claim, Gate, Held, Obstacle } from './claim.js';
import { HELD_BY_ANOTHER, lossOfAll } from './claim.js';
import { Lease, type LeaseOwner, type ReleaseListener } from './lease.js';
import { Asking, IDLE, Parked, pauseAfter, type Request } from './request.js';
import { FEWEST_FENCES, Turn } from './turn.js';

/** Beyond this many leases, new readers join one that we have, since each lease costs the store time. */
const MOST_TURNS_OF_READERS = 4;
const NOBODY: ReleaseListener = { released: ignore };
const NO_TURNS: readonly Turn[] = [];

export interface KeyQueues {
  queueFor(key: string): KeyQueue;
}

/** This process's waiters and holders of one key, and its one request to the store for them. */
export class KeyQueue extends Alarm implements Gate, LeaseOwner {
  private request: Request = IDLE;
  private readonly waiters = new LinkedList<Claim>();
  private hasPlaceInStore = false;
  /**
   * The last waiter to arrive before this process took its place in the store's queue. On a shared key
   * later waiters may not use that place: they would pass a writer who has queued in between.
   */
  private lastInPlace = 0;
  private turns = NO_TURNS;
  private fences = FEWEST_FENCES;

  /** @param queues It removes itself from these when nobody holds or waits. */
  constructor(
    private readonly key: string,
    private readonly queues: Map<string, KeyQueue>,
    private readonly runtime: Runtime,
  ) {
    super();
  }

  join(claim: Claim): void {
    if (this.waiters.size >= this.runtime.settings.maxWaiters) return claim.block({ kind: 'full' });
    claim.arrival ||= ++this.runtime.arrivals;
    this.waiters.add(claim, this.firstAfter(claim));
    this.review();
  }

  poll(claim: Claim, now: number): void {
    if (this.request.is === 'parked' && now >= this.request.staleAt) this.ask();
    const { request } = this;
    if (request.is === 'asking') (request.polled ??= []).push(claim);
    else claim.block(request.is === 'parked' ? request.obstacle : this.heldHere(now));
  }

  leave(claim: Claim): void {
    if (this.waiters.remove(claim)) this.review();
  }

  release(claim: Claim, { lease, holders }: Held, now: number): void {
    const turn = holders as Turn;
    const isLost = lease.lossAt(now) !== undefined;
    if (!turn.remove(claim) || (isLost && turn.first)) return claim.claimant.released(RELEASED);
    // The last holder of a lost lease releases it, since the work of the others may go on till then.
    if (isLost) return lease.release(now, claim.claimant);
    this.fill(turn, now);
    this.settle(turn, claim.claimant, now);
    this.review();
  }

  abandoned({ lease, holders }: Pick<Held, 'lease' | 'holders'>): void {
    const reason = lossOfAll(holders as Turn);
    if (reason !== undefined) lease.lose(reason);
  }

  reviewPlaces(lease: Lease, now: number): void {
    const turn = this.turnOf(lease.token);
    turn?.removeAbandoned(now);
    if (turn) this.settle(turn, undefined, now);
  }

  /** Starts a turn on a grant, which reserved that many fences. */
  seat(claim: Claim, grant: Grant, duration: number, fences: number, now: number): Lease {
    const { key, runtime } = this;
    const lease = new Lease(key, grant, claim.claimant.terms, now + duration, this, runtime);
    const turn = new Turn(
      lease,
      claim.claimant.terms.minHold,
      grant.fence,
      fences,
      now,
      this.lastInPlace,
    );
    this.turns = this.turns.length === 0 ? [turn] : [...this.turns, turn];
    this.waiters.remove(claim);
    turn.seat(claim);
    if (lease.share) {
      this.fill(turn, now);
      this.settle(turn, undefined, now);
    }
    return lease;
  }

  leaseLost(lease: Lease, reason: string): void {
    const turn = this.turnOf(lease.token);
    if (!turn) return;
    for (const claim of turn.toArray()) claim.lose(reason);
    this.end(turn);
    this.review();
  }

  wake(): void {
    if (this.request.is === 'parked') this.ask();
    else if (this.request.is === 'asking') this.request.woken = true;
  }

  revoke(token: string): void {
    if (this.request.is === 'asking') (this.request.revokedTokens ??= []).push(token);
    this.turnOf(token)?.lease.lose('it was released by force');
  }

  leases(): Lease[] {
    return this.turns.map(({ lease }) => lease);
  }

  renew(): void {
    for (const { lease } of this.turns) lease.renew(performance.now());
  }

  override ring(): void {
    this.ask();
  }

  /** The waiter before which the claim belongs. There is one only if the claim comes back after a lost grant. */
  private firstAfter({ arrival }: Claim): Claim | undefined {
    if ((this.waiters.last?.arrival ?? 0) < arrival) return undefined;
    let waiter = this.waiters.first;
    while (waiter && waiter.arrival < arrival) waiter = waiter.next;
    return waiter;
  }

  private turnOf(token: string): Turn | undefined {
    for (const turn of this.turns) if (turn.lease.token === token) return turn;
    return undefined;
  }

  private fill(turn: Turn, now: number): void {
    for (let next = this.waiters.first; next && turn.admits(next, now); next = this.waiters.first) {
      this.waiters.remove(next);
      turn.seat(next);
      if (!turn.lease.share) return;
    }
  }

  /** Gives the store back what the turn no longer needs, and tells the holder that has left it, if any. */
  private settle(turn: Turn, leaver: ReleaseListener | undefined, now: number): void {
    const { request } = this;
    const { lease, placesTaken } = turn;
    const places = lease.share && isLimited(lease.share) ? lease.share.weight : undefined;
    if (places && request.is === 'asking' && request.turn === turn) {
      if (leaver) (request.leavers ??= []).push(leaver);
    } else if (!turn.first) {
      if (lease.isHeld) this.end(turn);
      lease.release(now, leaver ?? NOBODY);
    } else {
      const hasSpare = places && placesTaken < places && lease.isHeld && lease.keptFor(now) === 0;
      if (hasSpare) lease.shrink(placesTaken, leaver ?? NOBODY);
      else if (leaver) lease.leave(now, leaver);
      this.abandoned({ lease, holders: turn });
    }
  }

  private end(turn: Turn): void {
    this.fences = turn.fencesForNextTurn();
    this.turns = this.turns.length === 1 ? NO_TURNS : this.turns.filter((other) => other !== turn);
  }

  /** Asks the store, unless a request is under way, or the last refusal holds for the first waiter too. */
  private review(): void {
    const { request } = this;
    const { first } = this.waiters;
    if (
      request.is === 'idle'
        ? !this.isHeldAlone()
        : request.is === 'parked' && !(first && request.answers(first))
    ) {
      this.ask();
    }
  }

  /** Asks for the first waiter, if the key can have another holder. The queue ends if nobody is left. */
  private ask(reason?: 'the grant was late'): void {
    const { key, runtime } = this;
    const waiter = this.waiters.first;
    this.enter(IDLE);
    if (this.isHeldAlone()) return;
    if (!waiter || (this.hasPlaceInStore && !this.isInPlace(waiter))) {
      this.hasPlaceInStore = false;
      runtime.store.withdraw(key);
    }
    if (!waiter && this.turns.length === 0) this.queues.delete(key);
    if (!waiter) return;
    const asking = new Asking(waiter, this.fences);
    if (!this.hasPlaceInStore) this.lastInPlace = runtime.arrivals;
    if (asking.share) this.askForShares(waiter, asking, asking.share);
    asking.followsLateGrant = reason === 'the grant was late';
    this.enter(asking);
    runtime.store.acquire(asking, (answer) => this.answered(asking, answer));
  }

  /** The holders of a shared key have one lease between them, so that the store's work does not grow with them. */
  private askForShares(first: Claim, asking: Asking, share: Share): void {
    const most = isLimited(share) ? Math.floor(share.limit / share.weight) : 1;
    for (let { next } = first; next && asking.holders < most; next = next.next) {
      if (!asking.fits(next) || !this.isInPlace(next)) break;
      asking.holders++;
    }
    if (this.turns.length < (isLimited(share) ? 1 : MOST_TURNS_OF_READERS)) return;
    const now = performance.now();
    const turn = (asking.turn = this.turns.find((one) => one.canGrowFor(first, now)));
    if (!turn) return;
    const { token, version, share: held = share } = turn.lease;
    asking.joins = { token, version: version + 1, places: isLimited(share) ? held.weight : 0 };
  }

  private isInPlace(waiter: Claim): boolean {
    return !waiter.claimant.terms.share || waiter.arrival <= this.lastInPlace;
  }

  private answered(asking: Asking, answer: AcquireAnswer): void {
    const now = performance.now();
    this.enter(IDLE);
    const hasJoined = answer.kind === 'granted' && answer.token === asking.joins?.token;
    if (asking.turn) this.afterJoining(asking, asking.turn, hasJoined ? answer : undefined, now);
    if (answer.kind === 'granted') this.hasPlaceInStore = false;
    if (answer.kind !== 'granted') this.park(asking, answer, now);
    else if (!hasJoined) this.accept(asking, answer, now);
    this.review();
    if (asking.polled)
      for (const claim of asking.polled)
        if (claim.state.is !== 'held' && this.waiters.has(claim)) this.poll(claim, now);
    if (asking.woken && answer.kind !== 'granted') this.wake();
  }

  /** Seats the holders that a grant has added to a lease. If that has ended meanwhile, they ask again. */
  private afterJoining(asking: Asking, turn: Turn, grant: Grant | undefined, now: number): void {
    const { lease } = turn;
    const { share, leavers } = asking;
    // A renewal that has overtaken the grant may have gone to a new server, which lacks these places.
    const counts = grant && lease.isHeld && lease.confirmation.sentAt <= grant.sentAt;
    if (share && isLimited(share)) {
      const added = counts ? share.weight * (grant.holders ?? 1) : 0;
      // The version skips that of the request. The next renewal then undoes a try that was never answered.
      lease.resize((asking.joins?.places ?? 0) + added, lease.version + 2);
    }
    if (counts) {
      turn.reopen(now, this.lastInPlace);
      this.fill(turn, now);
    }
    if (leavers)
      this.settle(
        turn,
        { released: (answer) => leavers.forEach((one) => one.released(answer)) },
        now,
      );
    else if (lease.isHeld) this.settle(turn, undefined, now);
  }

  private accept(asking: Asking, grant: Grant, now: number): void {
    const isLate =
      now - grant.sentAt > Math.min(asking.terms.ttl, this.runtime.store.longestSilence(grant)) / 2;
    this.use(grant, asking, isLate, now);
    // One late grant may be our own pause. Two in a row say that the store is too slow.
    if (isLate && asking.followsLateGrant) this.park(asking, lateGrant(), now);
    else if (isLate && this.waiters.first) this.ask('the grant was late');
  }

  /** Gives a lease to the first waiter, or back to the store. */
  private use(grant: Grant, asking: Asking, isLate: boolean, now: number): void {
    const waiter = this.waiters.first;
    const { token } = grant;
    if (!isLate && waiter && asking.fits(waiter) && !asking.revokedTokens?.includes(token)) {
      this.seat(waiter, grant, asking.duration, asking.fences, now);
      return;
    }
    const { ttl, share } = asking.terms;
    this.runtime.store.release(
      { key: this.key, token, ttl, share, confirmation: grant },
      0,
      ignore,
    );
  }

  private park(asking: Asking, answer: Busy | Failure, now: number): void {
    if (answer.kind === 'busy') this.hasPlaceInStore ||= asking.terms.wait > 0;
    else if (answer.final) asking.polled = this.waiters.toArray();
    this.enter(new Parked(asking.terms, answer, now));
    this.runtime.alarms.set(this, now + pauseAfter(answer));
  }

  private enter(request: Request): void {
    if (this.request.is === 'parked') this.runtime.alarms.clear(this);
    this.request = request;
  }

  private isHeldAlone(): boolean {
    return this.turns.length > 0 && !this.turns[0]?.lease.share;
  }

  private heldHere(now: number): Obstacle {
    const keptFor = this.turns[0]?.lease.keptFor(now) ?? 0;
    return keptFor > 0 ? { kind: 'busy', freeAt: now + keptFor } : HELD_BY_ANOTHER;
  }
}

function lateGrant(): Failure {
  return { kind: 'failed', cause: new Error('The answer came after half of the lease had passed') };
}
