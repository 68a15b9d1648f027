import { ignore } from '../../ignore.js';
import type { Runtime } from '../runtime.js';
import type { Grant, ResumeAnswer } from '../store.js';
import { Alarm } from '../support/alarms.js';
import { isMadeBy } from '../ticket.js';
import type { Claim, Gate, Held, Obstacle } from './claim.js';
import type { InnerQueue } from './inner-queue.js';
import type { KeyQueues } from './key-queue.js';
import { leaseDuration, type Lease } from './lease.js';
import { pauseAfter } from './request.js';

/** How often we ask for a ticket that is not good yet. It has no place in the key's queue. */
const POLL_INTERVAL = 50;
const NOT_GOOD_YET: Obstacle = {
  kind: 'busy',
  why: 'its ticket was made in a scope or a transaction that has not ended yet.',
};
const IN_USE: Obstacle = {
  kind: 'busy',
  why: 'another call is using its ticket, which is good again if that call fails.',
};

/** The secret of the ticket that each lease was last entered with. */
const enteredWith = new WeakMap<Lease, string>();

/** Where a resumed key can be seated. */
export interface TicketRoutes {
  readonly queues: KeyQueues;
  /** Whether the ticket is good again if the call's work or scope fails. */
  readonly isRevocable: boolean;
  /** The gate of the caller's own scope, if that keeps the key. */
  scopeGateFor(key: string): InnerQueue | undefined;
}

/**
 * Swaps a ticket for a lease, on behalf of one claim. The key is the ticket's already, so the claim
 * passes all who wait for it. The lease goes back to the ticket unless the call's work starts.
 */
export class TicketGate extends Alarm implements Gate {
  private state:
    { readonly is: 'idle' } | { readonly is: 'asking' | 'parked'; readonly claim: Claim } = {
    is: 'idle',
  };

  private seatedIn: Gate | undefined;
  /** Until when we wait for another call that has swapped the ticket to give it back. */
  private takenUntil: number | undefined;

  constructor(
    private readonly secret: string,
    private readonly runtime: Runtime,
    private readonly routes: TicketRoutes,
  ) {
    super();
  }

  join(claim: Claim): void {
    const { key, claimant } = claim;
    const scopeGate = this.routes.scopeGateFor(key);
    if (scopeGate?.held.lease.isHeld) return this.enterScope(claim, scopeGate);
    const duration = leaseDuration(claimant);
    this.state = { is: 'asking', claim };
    const request = { key, secret: this.secret, duration, isRevocable: this.routes.isRevocable };
    this.runtime.store.resume(request, (answer) => this.answered(claim, duration, answer));
  }

  poll(): void {
    this.ring();
  }

  leave(): void {
    this.state = { is: 'idle' };
    this.runtime.alarms.clear(this);
  }

  release(claim: Claim, held: Held, now: number): void {
    this.seatedIn?.release(claim, held, now);
  }

  abandoned(held: Held): void {
    this.seatedIn?.abandoned(held);
  }

  override ring(): void {
    if (this.state.is === 'parked') this.join(this.state.claim);
  }

  /** The store has not heard of a ticket that was made in the caller's own scope. */
  private enterScope(claim: Claim, gate: InnerQueue): void {
    this.leave();
    const { lease } = gate.held;
    if (gate.hasHolder && enteredWith.get(lease) === this.secret)
      return this.park(claim, IN_USE, POLL_INTERVAL);
    if (lease.ticket?.secret !== this.secret) return claim.block({ kind: 'void' });
    if (gate.hasHolder) return this.park(claim, NOT_GOOD_YET, POLL_INTERVAL);
    this.seatedIn = gate;
    enteredWith.set(lease, this.secret);
    gate.seat(claim, performance.now());
  }

  private answered(claim: Claim, duration: number, answer: ResumeAnswer): void {
    const isWanted = this.state.is === 'asking';
    this.leave();
    if (answer.kind === 'granted') {
      if (isWanted) this.seat(claim, answer, duration, answer.ticketEndsAt);
      else this.giveBack(claim, answer, answer.ticketEndsAt);
    } else if (!isWanted) return;
    else if (answer.kind === 'failed') this.park(claim, answer, pauseAfter(answer));
    else if (answer.kind === 'taken' && answer.isRevocable) this.park(claim, IN_USE, POLL_INTERVAL);
    else if (answer.kind === 'taken') this.awaitReturn(claim);
    else if (this.mayYetBeGood(claim, answer.heldBy)) this.park(claim, NOT_GOOD_YET, POLL_INTERVAL);
    else claim.block({ kind: 'void' });
  }

  /** Another call has the ticket, and may give it back. No verdict is given yet, or `wait: 0` would end as busy. */
  private awaitReturn(claim: Claim): void {
    const now = performance.now();
    this.takenUntil ??= now + this.runtime.settings.storeTimeout / 4;
    if (now >= this.takenUntil) return claim.block({ kind: 'void' });
    this.state = { is: 'parked', claim };
    this.runtime.alarms.set(this, now + POLL_INTERVAL);
  }

  /** A ticket names only the lease on its first key. The others may be released a moment after that. */
  private mayYetBeGood({ key, claimant }: Claim, heldBy: string | undefined): boolean {
    return heldBy !== undefined && (key !== claimant.keys[0] || isMadeBy(heldBy, this.secret));
  }

  private seat(claim: Claim, grant: Grant, duration: number, ticketEndsAt: number): void {
    const queue = (this.seatedIn = this.routes.queues.queueFor(claim.key));
    const lease = queue.seat(claim, grant, duration, 1, performance.now());
    enteredWith.set(lease, this.secret);
    lease.leaveTo({ secret: this.secret, timeLeft: (now) => ticketEndsAt - now });
  }

  private giveBack({ key, claimant }: Claim, grant: Grant, ticketEndsAt: number): void {
    const timeLeft = Math.max(Math.ceil(ticketEndsAt - performance.now()), 0);
    const secret = timeLeft > 0 ? this.secret : undefined;
    const lease = { key, token: grant.token, ttl: claimant.terms.ttl, confirmation: grant, secret };
    this.runtime.store.release(lease, timeLeft, ignore);
  }

  private park(claim: Claim, obstacle: Obstacle, pause: number): void {
    this.state = { is: 'parked', claim };
    this.runtime.alarms.set(this, performance.now() + pause);
    claim.block(obstacle);
  }
}
