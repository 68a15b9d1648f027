import { Claim, UNDECIDED, type Claimant, type Gate, type Obstacle } from '../queue/claim.js';
import type { Lease, PendingTicket } from '../queue/lease.js';
import type { Terms } from '../runtime.js';
import { GONE, noAnswer, RELEASED, type ReleaseAnswer } from '../store.js';
import { agenda, type Task } from '../support/agenda.js';

/** How a call goes about getting its keys at this moment. */
export interface Approach {
  /** Whether the first obstacle is a refusal. */
  readonly isTry: boolean;
  takesOneByOne(now: number): boolean;
  gateFor(key: string, claims: Claims): Gate;
}

export interface Refusal {
  readonly key: string;
  readonly obstacle: Obstacle;
}

export type Progress = 'held' | 'undecided' | Refusal;

/** The empty list that all calls share. Nothing is ever added to it. */
const NONE: Claim[] = [];

/**
 * A call's claims, one for each key. It keeps the keys before the first busy one, and gives back
 * those after it. Keys are sorted, so no call waits while it holds a later key, and lists can't
 * deadlock.
 */
export class Claims implements Claimant {
  /** In the order of the keys. Once the work runs, those that scopes keep follow. */
  all = NONE;
  pendingReleases = 0;
  private worstRelease: ReleaseAnswer = RELEASED;
  /** Set if the caller must hear of an unconfirmed release. Otherwise it is enough that it is sent again. */
  private needsAnswer: 'for a ticket' | 'to rule out a loss' | undefined = undefined;

  constructor(
    readonly keys: readonly string[],
    readonly terms: Terms,
    private readonly call: Task,
  ) {}

  notify(): void {
    agenda.add(this.call);
  }

  released(answer: ReleaseAnswer): void {
    if (answer.kind !== 'released' && this.worstRelease.kind !== 'gone') this.worstRelease = answer;
    if (--this.pendingReleases === 0) this.notify();
  }

  /** Claims further keys until all are held, or a verdict is missing, or one refuses the call. */
  pursue(approach: Approach, now: number): Progress {
    while (!this.all.some(isUndecided)) {
      const gap = this.firstGap(now);
      const claim = gap === -1 ? undefined : this.all[gap];
      if (claim?.state.is === 'blocked') {
        const { obstacle } = claim.state;
        if (approach.isTry || endsWait(obstacle, this.terms)) return { key: claim.key, obstacle };
        this.drop(this.all.splice(gap + 1), now);
        break;
      }
      if (claim) this.drop(this.all.splice(gap), now);
      if (this.all.length === this.keys.length) return 'held';
      this.claimMore(approach, now, claim?.arrival);
    }
    return 'undecided';
  }

  /** Asks for a fresh verdict on each claim that waits. An answer that is under way still counts. */
  poll(now: number): void {
    for (const claim of this.all) {
      if (claim.state.is === 'held') continue;
      claim.state = UNDECIDED;
      claim.gate.poll(claim, now);
    }
  }

  claimAgain(key: string, now: number): void {
    const index = this.all.findIndex((claim) => claim.key === key && claim.state.is !== 'held');
    if (index === -1) return;
    this.drop(this.all.splice(index), now);
    this.notify();
  }

  /** Leaves every queue, and releases every key that nobody else keeps. */
  giveBack(now: number): void {
    // Counting one extra keeps a release that ends at once from putting the call on the agenda.
    this.pendingReleases++;
    // It loops, because leaving the gate of a closed scope also frees the claim that the scope kept.
    while (this.hasUnkept()) {
      const { all } = this;
      const isAnyKept = all.some(isKept);
      this.all = isAnyKept ? all.filter(isKept) : NONE;
      this.drop(isAnyKept ? all.filter((claim) => !isKept(claim)) : all, now);
    }
    this.pendingReleases--;
  }

  /** Keys that were given back during the wait say nothing about the work. */
  forgetReleases(): void {
    this.worstRelease = RELEASED;
    this.needsAnswer = undefined;
  }

  /** The worst that the store has said, or has not said, about the releases. */
  releaseAnswer(): ReleaseAnswer {
    const isSilent = this.pendingReleases > 0 && this.worstRelease.kind !== 'gone';
    const answer = isSilent ? ({ kind: 'failed', cause: noAnswer() } as const) : this.worstRelease;
    return answer.kind === 'failed' && this.needsAnswer === 'to rule out a loss' ? GONE : answer;
  }

  ticketFailure(answer: ReleaseAnswer): Error | undefined {
    return this.needsAnswer === 'for a ticket' && answer.kind === 'failed'
      ? answer.cause
      : undefined;
  }

  /** The claims that the work itself uses, one for each key. */
  own(): Claim[] {
    return this.all.slice(0, this.keys.length);
  }

  /** A scope keeps the claim at that index from now on, and the work has the key through `entry`. */
  enterThrough(entry: Claim, index: number): void {
    this.all.push(...this.all.splice(index, 1, entry));
  }

  /** One for each key, in their order. */
  leases(): Lease[] {
    return this.own().flatMap(({ state }) => (state.is === 'held' ? state.lease : []));
  }

  /** Has each release leave its key to the ticket, or to none. Returns the function that undoes this. */
  leaveTo(ticket: PendingTicket | undefined): () => void {
    if (ticket) this.needsAnswer = 'for a ticket';
    const undos = this.leases().map((lease) => lease.leaveTo(ticket));
    return () => undos.forEach((undo) => undo());
  }

  /** The keys that it does not have yet. */
  missing(): string[] {
    return this.keys.filter((_, index) => this.all[index]?.state.is !== 'held');
  }

  /** Whether a key is due for its release: the call has done with it, and so have all others. */
  hasUnkept(): boolean {
    return !this.all.every(isKept);
  }

  lossAt(now: number): string | undefined {
    let reason: string | undefined;
    for (const claim of this.all) reason ??= claim.lossAt(now);
    return reason;
  }

  /**
   * Joins the queues of the keys that it has no claim on yet.
   *
   * @param arrival The place of a claim whose grant was lost before the work began. It gets that back.
   */
  claimMore(approach: Approach, now: number, arrival = 0): void {
    const { keys } = this;
    const needsVerdicts = approach.isTry || keys.length > 1 || this.terms.site.failsFast === true;
    for (let key = keys[this.all.length]; key !== undefined; key = keys[this.all.length]) {
      const claim = new Claim(key, this, approach.gateFor(key, this), arrival);
      arrival = 0;
      // A first push would reserve room for 17, and most calls have one key.
      if (this.all.length === 0) this.all = [claim];
      else this.all.push(claim);
      claim.gate.join(claim);
      if (needsVerdicts && isUndecided(claim)) claim.gate.poll(claim, now);
      if (claim.state.is === 'blocked' || approach.takesOneByOne(now)) return;
    }
  }

  /** The index of the first claim that does not hold its key, or -1. */
  private firstGap(now: number): number {
    let index = 0;
    for (const claim of this.all) {
      if (claim.state.is !== 'held' || claim.lossAt(now) !== undefined) return index;
      index++;
    }
    return -1;
  }

  private drop(claims: readonly Claim[], now: number): void {
    for (const claim of claims) {
      if (claim.state.is === 'held') {
        this.pendingReleases++;
        if (claim.state.lease.isUnconfirmed(now)) this.needsAnswer ??= 'to rule out a loss';
        claim.gate.release(claim, claim.state, now);
      } else claim.gate.leave(claim);
    }
  }
}

function isUndecided({ state }: Claim): boolean {
  return state === UNDECIDED;
}

function isKept({ keepers }: Claim): boolean {
  return keepers > 0;
}

function endsWait(obstacle: Obstacle, { site }: Terms): boolean {
  if (obstacle.kind !== 'failed') return obstacle.kind !== 'busy';
  return obstacle.final === true || site.failsFast === true;
}
