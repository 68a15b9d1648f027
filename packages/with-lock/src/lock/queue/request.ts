import type { Terms } from '../runtime.js';
import { isSameShare, type Share } from '../share.js';
import type { AcquireRequest, Busy, Failure, Joined } from '../store.js';
import { HELD_BY_ANOTHER, type Claim, type Obstacle } from './claim.js';
import { leaseDuration, type ReleaseListener } from './lease.js';
import type { Turn } from './turn.js';

const RETRY_AFTER_FAILURE = 250;
/** Even a failure that names its end is tried again this soon, since it may end early. */
const LATEST_RETRY = 500;

/** The states of a key's one request to the store. */
export type Request = typeof IDLE | Asking | Parked;

export const IDLE = { is: 'idle' } as const;

/** It is with the store. News that overtakes its answer is kept here. */
export class Asking implements AcquireRequest {
  readonly is = 'asking';
  readonly key: string;
  readonly terms: Terms;
  readonly duration: number;
  holders = 1;
  joins: Joined | undefined = undefined;
  /** The turn whose lease it joins. */
  turn: Turn | undefined = undefined;
  /** Those who have left that turn meanwhile. Its places can't change until the store has answered. */
  leavers: ReleaseListener[] | undefined = undefined;
  /** The grant before this request came too late to be used. */
  followsLateGrant = false;
  woken = false;
  revokedTokens: string[] | undefined = undefined;
  polled: Claim[] | undefined = undefined;

  constructor(
    { key, claimant }: Claim,
    readonly fences: number,
  ) {
    this.key = key;
    this.terms = claimant.terms;
    this.duration = leaseDuration(claimant);
  }

  get queue(): boolean {
    return this.terms.wait > 0;
  }

  get share(): Share | undefined {
    return this.terms.share;
  }

  /** The waiter that we asked for may have left, and the next may want another kind of lease. */
  fits({ claimant }: Claim): boolean {
    const { ttl, share } = claimant.terms;
    return (
      ttl === this.terms.ttl &&
      isSameShare(share, this.terms.share) &&
      leaseDuration(claimant) === this.duration
    );
  }
}

/** The store said no. We ask again at a wake-up or at the alarm. */
export class Parked {
  readonly is = 'parked';
  readonly obstacle: Obstacle;
  /** From then on the obstacle may be out of date, though no wake-up came. */
  readonly staleAt: number;

  constructor(
    private readonly terms: Terms,
    answer: Busy | Failure,
    now: number,
  ) {
    // No wake-up comes when a failure ends. So unless it says how long it lasts, a later call asks again.
    const lasts =
      answer.kind === 'busy' ? answer.expiresIn : (answer.endsIn ?? answer.recheckIn ?? 0);
    this.staleAt = now + lasts + 1;
    if (answer.kind === 'failed') this.obstacle = answer;
    else this.obstacle = answer.resting ? { kind: 'busy', freeAt: this.staleAt } : HELD_BY_ANOTHER;
  }

  /**
   * Whether this refusal holds for that claim too. It does not for another share, which may fit, or for
   * a call that waits, if the request took no place in the store's queue.
   */
  answers({ claimant: { terms } }: Claim): boolean {
    return isSameShare(this.terms.share, terms.share) && (this.terms.wait > 0 || terms.wait === 0);
  }
}

export function pauseAfter(answer: Busy | Failure): number {
  if (answer.kind === 'busy') return answer.recheckIn;
  const { endsIn = RETRY_AFTER_FAILURE, recheckIn = 0 } = answer;
  return Math.max(Math.min(endsIn, LATEST_RETRY), recheckIn);
}
