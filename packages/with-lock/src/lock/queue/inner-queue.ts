import type { Runtime } from '../runtime.js';
import { isAlike, isLimited } from '../share.js';
import { RELEASED } from '../store.js';
import { Alarm } from '../support/alarms.js';
import { LinkedList } from '../support/linked-list.js';
import type { Claim, Held, InnerGate, Seats } from './claim.js';
import { HELD_BY_ANOTHER, lossOfAll } from './claim.js';

/**
 * Lets calls enter a key that a reentrant holder or a scope has already. They use its lease and its
 * fence, and exclude each other as they would outside.
 */
export class InnerQueue extends Alarm implements InnerGate, Seats {
  lastLeftAt = -Infinity;
  private readonly waiters = new LinkedList<Claim>();
  private readonly holders = new LinkedList<Claim>();
  private placesTaken = 0;
  private opensAt = 0;

  /**
   * @param outer Each claim in this queue keeps it.
   * @param heedsMinHold Whether one call's `minHold` keeps the next call out.
   */
  constructor(
    private readonly outer: Claim,
    readonly held: Held,
    private readonly runtime: Runtime,
    private readonly heedsMinHold: boolean,
  ) {
    super();
  }

  get hasHolder(): boolean {
    return this.holders.size > 0;
  }

  join(claim: Claim): void {
    this.outer.keepers++;
    if (this.waiters.size >= this.runtime.settings.maxWaiters) return claim.block({ kind: 'full' });
    this.waiters.add(claim);
    this.ring(performance.now());
  }

  poll(claim: Claim, now: number): void {
    claim.block(now < this.opensAt ? { kind: 'busy', freeAt: this.opensAt } : HELD_BY_ANOTHER);
  }

  leave(claim: Claim): void {
    this.waiters.remove(claim);
    this.ring(performance.now());
    this.outer.letGo();
  }

  release(claim: Claim, _held: Held, now: number): void {
    this.holders.remove(claim);
    if (!claim.claimant.terms.share) this.lastLeftAt = now;
    this.placesTaken -= claim.claimant.terms.share?.weight ?? 0;
    this.abandoned();
    this.ring(now);
    this.outer.letGo();
    claim.claimant.released(RELEASED);
  }

  abandoned(): void {
    const reason = lossOfAll(this.holders);
    if (reason !== undefined) this.outer.abandon(reason);
  }

  dismissWaiters(now: number): void {
    for (const { claimant, key } of this.waiters.takeAll()) claimant.claimAgain(key, now);
  }

  lose(reason: string): void {
    for (const claim of this.holders.toArray()) claim.lose(reason);
    for (const claim of this.waiters.takeAll()) claim.block({ kind: 'lost', reason });
  }

  /** Lets in as many waiters as fit. */
  override ring(now: number): void {
    const loss = this.outer.lossAt(now);
    if (loss !== undefined) this.lose(loss);
    const { waiters } = this;
    while (waiters.first && now >= this.opensAt && this.hasRoomFor(waiters.first)) {
      this.seat(waiters.first, now);
    }
    const isShut = waiters.size > 0 && now < this.opensAt;
    this.runtime.alarms.set(this, isShut ? this.opensAt : Infinity);
  }

  seat(claim: Claim, now: number): void {
    const { share, minHold } = claim.claimant.terms;
    if (!this.waiters.remove(claim)) this.outer.keepers++;
    this.holders.add(claim);
    this.placesTaken += share?.weight ?? 0;
    if (this.heedsMinHold && share?.limit !== Infinity) this.opensAt = now + minHold;
    claim.grant(this.held.lease, this.held.fence, this);
  }

  private hasRoomFor({ claimant: { terms } }: Claim): boolean {
    const { first } = this.holders;
    const { share } = terms;
    if (this.held.lease.ticket) return false;
    if (!first) return true;
    if (!share || !isAlike(share, first.claimant.terms.share)) return false;
    if (!isLimited(share)) return true;
    const limits = this.holders.toArray().map(({ claimant }) => claimant.terms.share?.limit ?? 1);
    const places = this.outer.claimant.terms.share?.weight ?? Math.min(share.limit, ...limits);
    return this.placesTaken + share.weight <= places;
  }
}
