import { ignore } from '../../common/ignore.js';
import type { ResumeAnswer, ResumeRequest } from '../store/store.js';
import { isMadeBy } from '../store/ticket.js';
import { Alarm } from '../support/alarms.js';
import type { Runtime } from '../support/runtime.js';
import type { InnerQueue } from './inner-queue.js';
import type { KeyLock, Obstacle, Queue } from './key-lock.js';
import type { Keys } from './keys.js';
import { leaseDuration } from './lease-request.js';
import { pauseAfter } from './retries.js';

/** How often we ask for a ticket that is not good yet. It has no place in the key's queue, so no wake-up comes. */
const POLL_INTERVAL = 50;
const NOT_GOOD_YET: Obstacle = {
  kind: 'busy',
  why: 'its ticket was made in a scope or a transaction that has not ended yet.',
};
const IN_USE: Obstacle = {
  kind: 'busy',
  why: 'another call is using its ticket, which is good again if that call fails.',
};

const IDLE = { is: 'idle' } as const;

/**
 * Swaps a ticket for a lease, for one key of one call. The key is reserved for the ticket, so the call
 * passes all who wait for it. The lease goes back to the ticket unless the call's work starts.
 */
export class TicketSwap extends Alarm implements Queue {
  private state: typeof IDLE | { readonly is: 'asking' | 'pausing'; readonly waiter: KeyLock } =
    IDLE;
  /** Until when we wait for another call that has swapped the ticket to give it back. */
  private takenUntil: number | undefined = undefined;

  /** @param scopeQueue Gives the queue of the call's own scope, if that keeps the key. */
  constructor(
    private readonly ticket: Pick<ResumeRequest, 'secret' | 'isRevocable'>,
    private readonly scopeQueue: () => InnerQueue | undefined,
    private readonly keys: Keys,
    private readonly runtime: Runtime,
  ) {
    super();
  }

  join(waiter: KeyLock): void {
    const { key, call } = waiter;
    const scopeQueue = this.scopeQueue();
    if (scopeQueue?.held.lease.isHeld) return this.enterScope(waiter, scopeQueue);
    const request = { ...this.ticket, key, ttl: call.ttl, duration: leaseDuration(call) };
    this.state = { is: 'asking', waiter };
    this.runtime.store.resume(request, (answer) => this.answered(waiter, request, answer));
  }

  poll(): void {
    this.ring();
  }

  leave(): void {
    this.state = IDLE;
    this.runtime.alarms.clear(this);
  }

  override ring(): void {
    if (this.state.is === 'pausing') this.join(this.state.waiter);
  }

  /** The store has not heard of a ticket that was made in the call's own scope. */
  private enterScope(waiter: KeyLock, queue: InnerQueue): void {
    const { secret } = this.ticket;
    const { lease } = queue.held;
    this.leave();
    if (queue.hasHolder && lease.resumedWith === secret) return this.tryLater(waiter, IN_USE);
    if (lease.ticket?.secret !== secret) return waiter.block({ kind: 'bad ticket' });
    if (queue.hasHolder) return this.tryLater(waiter, NOT_GOOD_YET);
    lease.resumedWith = secret;
    queue.admit(waiter, performance.now());
  }

  private answered(waiter: KeyLock, request: ResumeRequest, answer: ResumeAnswer): void {
    const { secret } = request;
    const isWanted = this.state.is === 'asking';
    this.leave();
    if (answer.kind === 'resumed') {
      const timeLeft = (now: number): number => answer.ticketEndsAt - now;
      if (!isWanted) {
        const keepFor = Math.max(Math.ceil(timeLeft(performance.now())), 0);
        return answer.lease.release(keepFor, keepFor > 0 ? secret : undefined, ignore);
      }
      const lease = this.keys.addResumed(answer.lease, request);
      lease.resumedWith = secret;
      lease.setTicket({ secret, timeLeft });
      lease.admit(waiter);
    } else if (!isWanted) return;
    else if (answer.kind === 'failed') this.tryLater(waiter, answer, pauseAfter(answer));
    else if (answer.kind === 'taken' && answer.isRevocable) this.tryLater(waiter, IN_USE);
    else if (answer.kind === 'taken') this.awaitReturn(waiter);
    else if (this.mayYetBeGood(waiter, answer.heldBy)) this.tryLater(waiter, NOT_GOOD_YET);
    else waiter.block({ kind: 'bad ticket' });
  }

  /** Another call has the ticket, and may give it back. The waiter is not told yet, or `wait: 0` would end as busy. */
  private awaitReturn(waiter: KeyLock): void {
    const now = performance.now();
    this.takenUntil ??= now + this.runtime.settings.storeTimeout / 4;
    if (now >= this.takenUntil) waiter.block({ kind: 'bad ticket' });
    else this.tryLater(waiter, undefined);
  }

  /** A ticket names only the lease on its first key. The others may be released a moment after that. */
  private mayYetBeGood({ key, call }: KeyLock, heldBy: string | undefined): boolean {
    return heldBy !== undefined && (key !== call.keys[0] || isMadeBy(heldBy, this.ticket.secret));
  }

  private tryLater(waiter: KeyLock, obstacle: Obstacle | undefined, pause = POLL_INTERVAL): void {
    this.state = { is: 'pausing', waiter };
    this.runtime.alarms.set(this, performance.now() + pause);
    if (obstacle) waiter.block(obstacle);
  }
}
