import type { AcquireRequest, LeaseAnswer, LeaseCallback } from '../store/store.js';
import { DONE, type Permits, type StoredLease } from '../store/store.js';
import { Alarm } from '../support/alarms.js';
import type { Runtime } from '../support/runtime.js';
import type { Grantor, HeldLease, KeyLock, PendingTicket, ReleaseListener } from './key-lock.js';

/** What keeps track of a lease, and of the calls that wait for its key in this process. */
export interface LeaseOwner {
  /** Gives the lease the next waiters, as far as it admits them. */
  fill(lease: Lease, now: number): void;
  /** The lease is released or lost. */
  remove(lease: Lease): void;
  /** Asks the store for those who still wait. */
  review(): void;
}

export const LEASE_GONE = 'the server no longer has its lease';
const NOT_RENEWED = 'its lease could not be renewed in time';

/**
 * A lease takes new holders for only so long, so that other processes get the key. A change of process
 * leaves the key idle for up to a millisecond, so a lease that has served few holders goes on for longer.
 */
const OPEN_FOR = 5;
const OPEN_FOR_FEW = 20;
const FEW_HOLDERS = 16;

/** An alarm that rings later than this has waited for a blocked event loop. */
const BLOCKED_AFTER = 250;
/** A `minHold` starts a moment after its lease, and so ends a moment later. That is not worth a renewal. */
const MIN_HOLD_SLACK = 2;

const CONFIRMED = { is: 'confirmed' } as const;
const RELEASED = { is: 'released' } as const;

type State =
  | typeof CONFIRMED
  | {
      readonly is: 'renewing';
      /** With no answer by then, the lease is lost: the store may have lost it and granted the key anew. */
      readonly answerBy: number;
      /** If the event loop is blocked at `answerBy`, the answer may be waiting to be read. It gets more time, once. */
      readonly mayBlameBlock: boolean;
    }
  | { readonly is: 'lost'; readonly reason: string }
  | typeof RELEASED;

/**
 * What the store has granted this process for one key. It serves one holder after another with no
 * round trip, and renews itself until it is released or lost.
 *
 * It is lost when its `ttl` has passed since it was last confirmed, or when renewals get no answer for
 * as long as the store calls safe. A blocked event loop does not count against the second, since a
 * long `ttl` is meant to outlast one.
 */
export class Lease extends Alarm implements HeldLease, Grantor {
  readonly isShared: boolean = false;
  readonly key: string;
  readonly ttl: number;
  /** How many fences came with it. Each holder takes one. */
  readonly fences: number;
  served = 0;
  /** While it has one, only the ticket's bearer may enter the key. */
  ticket: PendingTicket | undefined = undefined;
  /** The secret of the ticket that a call last entered it with. */
  resumedWith: string | undefined = undefined;
  /** What the fence's driver knows of its present holder. */
  holderIdentity: HeldLease['holderIdentity'] = undefined;
  private state: State = CONFIRMED;
  private holder: KeyLock | undefined = undefined;
  /** A ticket is good only once its lease has ended, so such a lease takes no further holder. */
  private hasHadTicket = false;
  /** The end of the longest `minHold`. */
  protected reservedUntil = 0;
  /** About when the store would drop the key if this process died now. */
  private storedUntil: number;

  constructor(
    readonly stored: StoredLease,
    { key, ttl, fences, duration }: Pick<AcquireRequest, 'key' | 'ttl' | 'fences' | 'duration'>,
    public owner: LeaseOwner,
    protected readonly runtime: Runtime,
    protected openedAt: number,
  ) {
    super();
    this.key = key;
    this.ttl = ttl;
    this.fences = fences;
    this.storedUntil = openedAt + duration;
    runtime.alarms.set(this, this.usualRenewal);
  }

  get token(): string {
    return this.stored.token;
  }

  get confirmedAt(): number {
    return this.stored.confirmedAt;
  }

  get isHeld(): boolean {
    return this.state === CONFIRMED || this.state.is === 'renewing';
  }

  // Holders

  /** Whether the waiter can have the key through this lease now, with no word to the store. */
  admits({ call }: KeyLock, now: number): boolean {
    if (this.holder || call.share || call.minHold > 0 || call.ttl !== this.ttl) return false;
    if (this.served === this.fences || now < this.reservedUntil) return false;
    return this.isOpen(now) && !this.isInDoubt(now);
  }

  admit(holder: KeyLock): void {
    this.holder = holder;
    holder.grant(this, this.stored.fence + this.served++, this);
  }

  /** The next waiter takes over if it may. Otherwise the lease ends. */
  release({ call }: KeyLock, now: number): void {
    const isLost = this.lossAt(now) !== undefined;
    this.holder = undefined;
    if (isLost) return this.end(now, call);
    this.owner.fill(this, now);
    if (this.holder) call.released(DONE);
    else this.end(now, call);
    this.owner.review();
  }

  holderAbandoned(): void {
    const reason = this.holder?.lossReason;
    if (reason !== undefined) this.lose(reason);
  }

  protected holders(): KeyLock[] {
    return this.holder ? [this.holder] : [];
  }

  protected isOpen(now: number): boolean {
    const openFor = Math.min(this.served < FEW_HOLDERS ? OPEN_FOR_FEW : OPEN_FOR, this.ttl / 10);
    return this.isHeld && !this.hasHadTicket && now - this.openedAt < openFor;
  }

  // What keeps the key after the release

  /** For a `minHold`. The store is told at once if it would drop the key sooner, in case this process dies. */
  reserveUntil(time: number): void {
    this.reservedUntil = Math.max(this.reservedUntil, time);
    if (time > this.storedUntil + MIN_HOLD_SLACK) this.renew(performance.now());
    else if (this.state === CONFIRMED) this.runtime.alarms.set(this, this.nextRenewal());
  }

  reservedFor(now: number): number {
    return now < this.reservedUntil ? Math.ceil(this.reservedUntil - now) : 0;
  }

  /** Sets or removes the ticket. Returns the function that undoes this. */
  setTicket(ticket: PendingTicket | undefined): () => void {
    const before = this.ticket;
    this.ticket = ticket;
    this.hasHadTicket = true;
    return () => void (this.ticket = before);
  }

  // Renewals

  override ring(now: number): void {
    const { state } = this;
    if (state.is === 'renewing' && now >= state.answerBy) {
      const wasBlocked = state.mayBlameBlock && now - state.answerBy > BLOCKED_AFTER;
      if (!wasBlocked || this.runtime.store.outage(this.key)) return this.lose(NOT_RENEWED);
      this.state = { is: 'renewing', answerBy: this.answerDue(now), mayBlameBlock: false };
    }
    this.beforeRenewal(now);
    this.renew(now);
  }

  renew(now: number): void {
    this.lossAt(now);
    if (this.state === CONFIRMED)
      this.state = { is: 'renewing', answerBy: this.answerDue(now), mayBlameBlock: true };
    if (this.state.is !== 'renewing') return;
    this.storedUntil = now + this.durationAt(now);
    this.runtime.alarms.set(this, Math.min(this.validUntil, this.state.answerBy));
    this.verify(now, (answer) => this.renewed(answer));
  }

  /** Sends a renewal, to learn whether the store still has the lease. It is the caller who acts on the answer. */
  verify(now: number, answer: LeaseCallback): void {
    this.stored.renew(this.durationAt(now), this.permits, answer);
  }

  private renewed(answer: LeaseAnswer): void {
    const { state } = this;
    const { alarms } = this.runtime;
    if (!this.isHeld) return;
    if (answer.kind === 'gone') return this.lose(LEASE_GONE);
    if (answer.kind === 'done') {
      this.state = CONFIRMED;
      alarms.set(this, this.nextRenewal());
    } else if (state.is === 'renewing') {
      this.state = { ...state, mayBlameBlock: false };
      const retryAt = performance.now() + this.period / 20;
      alarms.set(this, Math.min(retryAt, this.validUntil, state.answerBy));
    }
  }

  /** These three are for `SharedLease`, whose permits change. */
  protected get permits(): Permits | undefined {
    return undefined;
  }

  protected beforeRenewal(_now: number): void {}

  protected nextRenewal(): number {
    return this.usualRenewal;
  }

  // The end

  /** Why it is lost, if it is. This goes by the clock, and needs no timer to have fired. */
  lossAt(now: number): string | undefined {
    if (now >= this.validUntil) this.lose(NOT_RENEWED);
    return this.state.is === 'lost' ? this.state.reason : undefined;
  }

  /** Whether only an answer of the store can show that nobody else has had the key. */
  isInDoubt(now: number): boolean {
    return now >= this.safeUntil;
  }

  /** Tells the holders. The key stays taken in the store until their work ends, or it expires. */
  lose(reason: string): void {
    if (!this.isHeld) return;
    this.state = { is: 'lost', reason };
    this.runtime.alarms.clear(this);
    this.stored.abandon();
    for (const holder of this.holders()) holder.lose(reason);
    this.owner.remove(this);
    this.owner.review();
  }

  protected get isReleased(): boolean {
    return this.state === RELEASED;
  }

  /** A lost lease is released too: the store may still have it, and can't mistake another's for it. */
  protected end(now: number, listener: ReleaseListener): void {
    if (this.state === RELEASED) return listener.released(DONE);
    const wasHeld = this.isHeld;
    const ticketLasts = this.ticket ? Math.ceil(this.ticket.timeLeft(now)) : 0;
    const secret = ticketLasts > 0 ? this.ticket?.secret : undefined;
    this.state = RELEASED;
    this.stored.release(Math.max(this.reservedFor(now), ticketLasts), secret, (answer) => {
      // The work ended in good time, and the lease expired while its release was on the way.
      const hasOnlyExpired =
        answer.kind === 'gone' && !this.isInDoubt(now) && performance.now() >= this.validUntil;
      listener.released(hasOnlyExpired && !secret ? DONE : answer);
    });
    this.runtime.alarms.clear(this);
    if (wasHeld) this.owner.remove(this);
  }

  // Times

  private get period(): number {
    return Math.min(this.ttl, this.stored.safeFor);
  }

  private get usualRenewal(): number {
    return this.confirmedAt + this.period / 3;
  }

  private get validUntil(): number {
    return this.confirmedAt + trustedPart(this.ttl);
  }

  private get safeUntil(): number {
    return this.confirmedAt + trustedPart(this.stored.safeFor);
  }

  private durationAt(now: number): number {
    return Math.max(Math.ceil(this.ttl), this.reservedFor(now));
  }

  /** A renewal that is sent late, after a block, still gets the time for a round trip. */
  private answerDue(now: number): number {
    const roundTrip = Math.min(this.runtime.settings.storeTimeout, this.period / 4);
    return Math.max(this.safeUntil, now + roundTrip);
  }
}

/** We stop trusting a lease a little early, to allow for clock drift and a late timer. */
function trustedPart(time: number): number {
  return Math.max(time * 0.9, time * 0.99 - 100);
}
