import { isLimited } from '../share.js';
import { LinkedList } from '../support/linked-list.js';
import type { Claim } from './claim.js';
import type { Lease } from './lease.js';

/**
 * A turn ends so that other processes get the key. That idles the key for up to a millisecond, so a
 * turn that has served few holders may go on for longer.
 */
const TURN_LENGTH = 5;
const LONGEST_TURN = 20;
const FEW_HOLDERS = 16;

/**
 * Each reserved fence moves the store's counter one microsecond on. A grant takes longer than four,
 * so at this size the counter never runs ahead of the store's clock.
 */
export const FEWEST_FENCES = 4;
const MOST_FENCES = 8192;

/** A holder past its `maxHold` keeps its places for this part of a `ttl` or more, as a lease of its own would. */
const ABANDONED_FOR = 0.6;

/** The local holders that share one lease, and the fences that were reserved for them. */
export class Turn extends LinkedList<Claim> {
  /** The places that its holders take, if the key has a limit. */
  placesTaken = 0;
  private served = 0;
  /** When each abandoned holder was first seen to be so. */
  private abandonedAt: WeakMap<Claim, number> | undefined = undefined;

  /**
   * @param minHold That of its first holder.
   * @param lastArrival The last waiter that may use a shared lease.
   */
  constructor(
    readonly lease: Lease,
    private readonly minHold: number,
    private readonly firstFence: number,
    private readonly fences: number,
    private since: number,
    private lastArrival: number,
  ) {
    super();
  }

  /**
   * Whether the store may add the waiter to this lease. Places under a `minHold` end together, so only
   * those that were granted together share one.
   */
  canGrowFor(waiter: Claim, now: number): boolean {
    const { lease } = this;
    const isKept = isLimited(lease.share) && (this.minHold > 0 || lease.keptFor(now) > 0);
    return this.suits(waiter) && !isKept;
  }

  /** Whether the waiter can use this lease now, with no word to the store. */
  admits(waiter: Claim, now: number): boolean {
    const { lease, served } = this;
    const length = served < FEW_HOLDERS ? LONGEST_TURN : TURN_LENGTH;
    if (!this.suits(waiter) || now - this.since >= Math.min(length, lease.ttl / 10)) return false;
    if (!lease.share) return !this.first && served < this.fences && lease.keptFor(now) === 0;
    if (waiter.arrival > this.lastArrival) return false;
    if (!isLimited(lease.share)) return true;
    return lease.keptFor(now) === 0 && this.placesTaken + weightOf(waiter) <= lease.share.weight;
  }

  /** The store has said that more holders may use this lease. */
  reopen(now: number, lastArrival: number): void {
    this.since = now;
    this.lastArrival = lastArrival;
  }

  seat(waiter: Claim): void {
    this.add(waiter);
    this.placesTaken += weightOf(waiter);
    waiter.grant(this.lease, this.firstFence + this.served++, this);
  }

  /** Returns false if it had no seat any more. */
  override remove(holder: Claim): boolean {
    const wasSeated = super.remove(holder);
    if (wasSeated) this.placesTaken -= weightOf(holder);
    return wasSeated;
  }

  /** Takes the seats of those that were abandoned long enough ago, though their work may still run. */
  removeAbandoned(now: number): void {
    for (const holder of this.toArray()) {
      if (holder.lossReason === undefined) continue;
      const since = this.abandonedAt?.get(holder);
      if (since === undefined) (this.abandonedAt ??= new WeakMap()).set(holder, now);
      else if (now - since >= this.lease.ttl * ABANDONED_FOR) this.remove(holder);
    }
  }

  /** It reserves no more than seems needed, because unused fences push later ones ahead of the store's clock. */
  fencesForNextTurn(): number {
    if (this.lease.share) return FEWEST_FENCES;
    const wanted = this.served * (this.served === this.fences ? 8 : 2);
    return Math.min(Math.max(wanted, FEWEST_FENCES), MOST_FENCES);
  }

  /** Whether the waiter wants this kind of lease. */
  private suits({ claimant: { terms } }: Claim): boolean {
    const { lease } = this;
    if (!lease.takesNewHolders || terms.ttl !== lease.ttl) return false;
    if (terms.share?.limit !== lease.share?.limit) return false;
    if (!lease.share) return terms.minHold === 0;
    return !isLimited(lease.share) || terms.minHold === this.minHold;
  }
}

function weightOf({ claimant }: Claim): number {
  return claimant.terms.share?.weight ?? 1;
}
