import type { Runtime, Terms } from '../runtime.js';
import { isLimited, type Share } from '../share.js';
import type { Confirmation, Grant, LeaseId, ReleaseAnswer, RenewAnswer } from '../store.js';
import { RELEASED } from '../store.js';
import { Alarm } from '../support/alarms.js';

export interface LeaseOwner {
  leaseLost(lease: Lease, reason: string): void;
  /** A lease under a limit is about to be renewed, so it is time to give back what it no longer needs. */
  reviewPlaces(lease: Lease, now: number): void;
}

export interface ReleaseListener {
  released(answer: ReleaseAnswer): void;
}

/** A ticket to which a lease's release will leave the key. */
export interface PendingTicket {
  readonly secret: string;
  /** For how long, if the release is at this time. */
  timeLeft(now: number): number;
}

export const LEASE_GONE = 'the server no longer has its lease';
const NOT_RENEWED = 'its lease could not be renewed in time';

/** An alarm that rings later than this has waited for a blocked event loop. */
const BLOCKED_AFTER = 250;
/** A `minHold` starts a moment after its lease. That moment is not worth a renewal. */
const MIN_HOLD_SLACK = 2;

const CONFIRMED = { is: 'confirmed' } as const;
const RELEASED_STATE = { is: 'released' } as const;

/** A renewal has not been confirmed yet. */
interface Renewing {
  readonly is: 'renewing';
  /** After this, the store may have lost the key and ended its grace. */
  readonly answerBy: number;
  /** If `answerBy` passes while the event loop is blocked, the store gets one more chance. False after that. */
  readonly mayBlameBlock: boolean;
}

type State =
  | typeof CONFIRMED
  | Renewing
  | { readonly is: 'lost'; readonly reason: string }
  | typeof RELEASED_STATE;

/**
 * How long the store is asked to keep a new lease: long enough for `minHold` if we die. A list may
 * still have to wait for another key, so its `minHold` is stored once its work starts.
 */
export function leaseDuration({ terms, keys }: { terms: Terms; keys: readonly string[] }): number {
  return Math.ceil(keys.length === 1 ? Math.max(terms.ttl, terms.minHold) : terms.ttl);
}

/** The share of a lease for that many holders. Readers take no places, so theirs never changes. */
export function withHolders(share: Share, holders = 1): Share {
  return holders > 1 && isLimited(share) ? { ...share, weight: share.weight * holders } : share;
}

/** We stop trusting a lease a little early, to allow for clock drift and a late timer. */
function trustedPart(time: number): number {
  return Math.max(time * 0.9, time * 0.99 - 100);
}

/**
 * What the store granted for one key. It renews itself until it is released or lost.
 *
 * It is lost when its `ttl` has passed since its last confirmation. It is also lost when renewals go
 * unanswered for the store's `longestSilence`. A block of this process does not count against that,
 * since a long `ttl` is meant to carry one.
 */
export class Lease extends Alarm implements LeaseId {
  readonly token: string;
  readonly ttl: number;
  share: Share | undefined;
  version = 0;
  confirmation: Confirmation;
  secret: string | undefined = undefined;
  /** While it has one, nobody but the ticket's bearer may enter the key. */
  ticket: PendingTicket | undefined = undefined;
  /** What the fence's driver knows of its present holder. */
  fenceNotes: { readonly fence: number; holder?: object } | undefined = undefined;
  /** Once true, the lease serves no later holder, because a ticket is good only after its lease has ended. */
  private hasHadTicket = false;
  /** Holders that have ended while others go on. They wait for the store to confirm the lease. */
  private unsure: Set<ReleaseListener> | undefined = undefined;
  private state: State = CONFIRMED;
  /** The end of the longest `minHold`. */
  private keptUntil = 0;
  /** About when the store would drop the key if this process died now. */
  private storedUntil: number;

  constructor(
    readonly key: string,
    grant: Grant,
    terms: Terms,
    storedUntil: number,
    private readonly owner: LeaseOwner,
    private readonly runtime: Runtime,
  ) {
    super();
    this.token = grant.token;
    this.ttl = terms.ttl;
    this.share = terms.share && withHolders(terms.share, grant.holders);
    this.confirmation = grant;
    this.storedUntil = storedUntil;
    runtime.alarms.set(this, grant.sentAt + this.period / 3);
  }

  get isHeld(): boolean {
    return this.state === CONFIRMED || this.state.is === 'renewing';
  }

  get takesNewHolders(): boolean {
    return this.isHeld && !this.hasHadTicket;
  }

  /** Why it is lost, if it is. This goes by the clock, and needs no timer to have fired. */
  lossAt(now: number): string | undefined {
    if (now >= this.validUntil) this.lose(NOT_RENEWED);
    return this.state.is === 'lost' ? this.state.reason : undefined;
  }

  /** Whether only an answer of the store can show that nobody else has had the key. */
  isUnconfirmed(now: number): boolean {
    return now >= this.coveredUntil;
  }

  keptFor(now: number): number {
    return now < this.keptUntil ? Math.ceil(this.keptUntil - now) : 0;
  }

  keepUntil(time: number): void {
    this.keptUntil = Math.max(this.keptUntil, time);
    if (time > this.storedUntil + MIN_HOLD_SLACK) this.renew(performance.now());
    else if (this.state === CONFIRMED && isLimited(this.share)) this.scheduleRenewal();
  }

  override ring(now: number): void {
    const { state } = this;
    if (state.is === 'renewing' && now >= state.answerBy) {
      const wasBlocked = state.mayBlameBlock && now - state.answerBy > BLOCKED_AFTER;
      if (!wasBlocked || this.runtime.store.outage(this.key)) return this.lose(NOT_RENEWED);
      this.state = { is: 'renewing', answerBy: this.answerDue(now), mayBlameBlock: false };
    }
    if (isLimited(this.share)) this.owner.reviewPlaces(this, now);
    this.renew(now);
  }

  renew(now: number): void {
    this.lossAt(now);
    if (this.state === CONFIRMED)
      this.state = { is: 'renewing', answerBy: this.answerDue(now), mayBlameBlock: true };
    if (this.state.is !== 'renewing') return;
    const duration = this.durationAt(now);
    this.storedUntil = now + duration;
    this.runtime.alarms.set(this, Math.min(this.validUntil, this.state.answerBy));
    this.runtime.store.renew(this, duration, (answer) => this.renewed(answer));
  }

  lose(reason: string): void {
    if (!this.isHeld) return;
    this.state = { is: 'lost', reason };
    this.runtime.alarms.clear(this);
    this.owner.leaseLost(this, reason);
  }

  /** For a holder that ends while others go on. After a long silence, the store must say that all is well. */
  leave(now: number, listener: ReleaseListener): void {
    if (!this.isUnconfirmed(now)) return listener.released(RELEASED);
    this.awaitWord(listener, (answered) =>
      this.verify(now, (answer) => answered(answer.kind === 'renewed' ? RELEASED : answer)),
    );
  }

  /** Asks the store whether it still has the lease. The answer changes nothing here. */
  verify(now: number, answer: (answer: RenewAnswer) => void): void {
    this.runtime.store.renew(this, this.durationAt(now), answer);
  }

  /** Gives back all places but that many. */
  shrink(places: number, listener: ReleaseListener): void {
    this.resize(places, this.version + 1);
    this.awaitWord(listener, (answered) => this.runtime.store.shrink(this, answered));
  }

  resize(places: number, version: number): void {
    this.share &&= { limit: this.share.limit, weight: places };
    this.version = version;
  }

  /** Sets or removes the ticket. Returns the function that undoes this. */
  leaveTo(ticket: PendingTicket | undefined): () => void {
    const before = this.ticket;
    this.ticket = ticket;
    this.hasHadTicket = true;
    return () => void (this.ticket = before);
  }

  /** A lost lease is released too: the store may still have it, and only our token can match. */
  release(now: number, listener: ReleaseListener): void {
    if (this.state === RELEASED_STATE) return listener.released(RELEASED);
    this.state = RELEASED_STATE;
    this.runtime.alarms.clear(this);
    const ticketLasts = this.ticket ? Math.ceil(this.ticket.timeLeft(now)) : 0;
    if (ticketLasts > 0) this.secret = this.ticket?.secret;
    this.runtime.store.release(this, Math.max(this.keptFor(now), ticketLasts), (given) => {
      const expiredOnTheWay = given.kind === 'gone' && performance.now() >= this.validUntil;
      const answer = expiredOnTheWay && !this.secret && now < this.coveredUntil ? RELEASED : given;
      listener.released(answer);
      const { unsure } = this;
      if (unsure) for (const one of unsure) if (unsure.delete(one)) one.released(answer);
    });
  }

  /** Tells a holder that has ended what the store says of the lease. */
  private awaitWord(
    listener: ReleaseListener,
    ask: (answered: (answer: ReleaseAnswer) => void) => void,
  ): void {
    const unsure = (this.unsure ??= new Set());
    // One call may leave a lease twice, and each time awaits an answer.
    const once: ReleaseListener = { released: (answer) => listener.released(answer) };
    unsure.add(once);
    ask((answer) => {
      // The release may have overtaken a request that was sent again. Its answer counts then.
      if (answer.kind !== 'released' && this.state === RELEASED_STATE) return;
      if (unsure.delete(once)) once.released(answer);
    });
  }

  /** Places that only a `minHold` keeps are given back at a renewal, so one is due when that ends. */
  private scheduleRenewal(): void {
    const usual = this.confirmation.sentAt + this.period / 3;
    const isKept = isLimited(this.share) && this.keptUntil > performance.now();
    this.runtime.alarms.set(this, isKept ? Math.min(usual, this.keptUntil) : usual);
  }

  private get period(): number {
    return Math.min(this.ttl, this.runtime.store.longestSilence(this.confirmation));
  }

  private get validUntil(): number {
    return this.confirmation.sentAt + trustedPart(this.ttl);
  }

  /** Until then nobody else can have been granted the key, even if the store has lost its data. */
  private get coveredUntil(): number {
    return (
      this.confirmation.sentAt + trustedPart(this.runtime.store.longestSilence(this.confirmation))
    );
  }

  private durationAt(now: number): number {
    return Math.max(Math.ceil(this.ttl), this.keptFor(now));
  }

  /** A renewal that is sent late, after a block, still gets the time for a round trip. */
  private answerDue(now: number): number {
    return Math.max(
      this.coveredUntil,
      now + Math.min(this.runtime.settings.storeTimeout, this.period / 4),
    );
  }

  private renewed(answer: RenewAnswer): void {
    const { state, runtime } = this;
    if (!this.isHeld) return;
    if (answer.kind === 'gone') return this.lose(LEASE_GONE);
    if (answer.kind === 'renewed') {
      if (answer.sentAt >= this.confirmation.sentAt) this.confirmation = answer;
      this.state = CONFIRMED;
      this.scheduleRenewal();
    } else if (state.is === 'renewing') {
      this.state = { ...state, mayBlameBlock: false };
      runtime.alarms.set(
        this,
        Math.min(performance.now() + this.period / 20, this.validUntil, state.answerBy),
      );
    }
  }
}
