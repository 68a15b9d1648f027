import type { Terms } from '../runtime.js';
import { isSameShare } from '../share.js';
import { LinkedList } from '../support/linked-list.js';
import type { Claim } from './claim.js';
import type { Lease } from './lease.js';

/**
 * A turn ends so that other processes get theirs. That idles the key for up to a millisecond, so a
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

/** The local holders that share one lease, and the fences that were reserved for them. */
export class Turn extends LinkedList<Claim> {
  private served = 0;

  /** @param lastArrival The last waiter that may use a shared lease. */
  constructor(
    readonly lease: Lease,
    private readonly firstFence: number,
    private readonly fences: number,
    private since: number,
    private lastArrival: number,
  ) {
    super();
  }

  /** Whether the waiter wants this kind of lease, and can have it beside the present holders. */
  suits({ claimant: { terms } }: Claim): boolean {
    const { first } = this;
    return (
      (!first || (isPlainReader(first.claimant.terms) && isPlainReader(terms))) &&
      terms.ttl === this.lease.ttl &&
      isSameShare(terms.share, this.lease.share) &&
      terms.minHold === 0
    );
  }

  /** Whether the waiter can use this lease now, with no word to the store. */
  admits(waiter: Claim, now: number): boolean {
    const { lease, served } = this;
    const length = served < FEW_HOLDERS ? LONGEST_TURN : TURN_LENGTH;
    return (
      lease.takesNewHolders &&
      this.suits(waiter) &&
      (lease.share ? waiter.arrival <= this.lastArrival : served < this.fences) &&
      now - this.since < Math.min(length, lease.ttl / 10) &&
      (this.size > 0 || lease.keptFor(now) === 0)
    );
  }

  /** The store has said that more readers may use this lease. */
  reopen(now: number, lastArrival: number): void {
    this.since = now;
    this.lastArrival = lastArrival;
  }

  seat(waiter: Claim): void {
    this.add(waiter);
    waiter.grant(this.lease, this.firstFence + this.served++);
  }

  /** Follows demand, because unused fences push later ones ahead of the store's clock. */
  fencesForNextTurn(): number {
    const wanted = this.served * (this.served === this.fences ? 8 : 2);
    return Math.min(Math.max(wanted, FEWEST_FENCES), MOST_FENCES);
  }
}

/** Readers use one lease side by side, unless one of them keeps it for a `minHold`. */
export function isPlainReader({ share, minHold }: Terms): boolean {
  return share?.limit === Infinity && minHold === 0;
}
