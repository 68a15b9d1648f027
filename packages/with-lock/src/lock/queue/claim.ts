import { ignore } from '../../ignore.js';
import type { Terms } from '../runtime.js';
import type { Failure, ReleaseAnswer } from '../store.js';
import type { Linked, LinkedList } from '../support/linked-list.js';
import type { Lease } from './lease.js';

/** Why a claim does not have its key. Only `busy`, and a failure that is not final, may pass. */
export type Obstacle =
  | { readonly kind: 'busy'; readonly freeAt?: number; readonly why?: string }
  | Failure
  | { readonly kind: 'full' }
  /** The ticket was used, or has expired. */
  | { readonly kind: 'void' }
  /** It asks for more of the key than its own caller holds. */
  | { readonly kind: 'excess' }
  /** Its transaction may read from a snapshot that is older than the lock. */
  | { readonly kind: 'late' }
  | { readonly kind: 'lost'; readonly reason: string };

export const HELD_BY_ANOTHER: Obstacle = { kind: 'busy' };

/** The call that a claim belongs to. None of this runs the user's code. */
export interface Claimant {
  readonly keys: readonly string[];
  readonly terms: Terms;
  /** One of its claims has changed. */
  notify(): void;
  released(answer: ReleaseAnswer): void;
  /** Leaves the key's gate if it waits there, and looks for the right gate anew. */
  claimAgain(key: string, now: number): void;
}

/** Lets the claims for one key through, in order. */
export interface Gate {
  /** When a plain holder last left it. Only a gate that sees every holder of its key can tell. */
  readonly lastLeftAt?: number;
  join(claim: Claim): void;
  /** Asks for a verdict on a waiting claim, held or blocked, as soon as one is known. */
  poll(claim: Claim, now: number): void;
  leave(claim: Claim): void;
  release(claim: Claim, held: Held, now: number): void;
  /** One of its holders was abandoned. Once all have been, the key is left to expire. */
  abandoned(held: Held): void;
}

export interface InnerGate extends Gate {
  lose(reason: string): void;
  /** Sends its waiters back to look for a gate. */
  dismissWaiters(now: number): void;
}

/** Refuses every claim. */
export function closedGate(obstacle: Obstacle): Gate {
  const block = (claim: Claim): void => claim.block(obstacle);
  return { join: block, poll: block, leave: ignore, release: ignore, abandoned: ignore };
}

export interface Held {
  readonly is: 'held';
  readonly lease: Lease;
  readonly fence: number;
  readonly holders: Seats;
}

/** Those who have a key through one gate and one lease. */
export interface Seats {
  /** Lets a claim in at once. There must be room for it. */
  seat(claim: Claim, now: number): void;
}

export type Verdict = Held | { readonly is: 'blocked'; readonly obstacle: Obstacle };

/** The reason for which a gate's holders were abandoned, if it has some and all of them were. */
export function lossOfAll({ first }: LinkedList<Claim>): string | undefined {
  for (let claim = first; claim; claim = claim.next) {
    if (claim.lossReason === undefined) return undefined;
  }
  return first?.lossReason;
}

export const UNDECIDED = { is: 'undecided' } as const;

/** One call's claim on one key, from the queue to the release. */
export class Claim implements Linked<Claim> {
  state: Verdict | typeof UNDECIDED = UNDECIDED;
  lossReason: string | undefined = undefined;
  /** Where other calls enter the key through this claim. */
  inner: InnerGate | undefined = undefined;
  /** How many others need the key. It is not released before they let go. */
  keepers = 0;
  previous: Claim | undefined = undefined;
  next: Claim | undefined = undefined;

  /** @param arrival Its number in the order of arrival at the queues, or 0 until it has joined one. */
  constructor(
    readonly key: string,
    readonly claimant: Claimant,
    readonly gate: Gate,
    public arrival = 0,
  ) {}

  grant(lease: Lease, fence: number, holders: Seats): void {
    this.state = { is: 'held', lease, fence, holders };
    this.claimant.notify();
  }

  block(obstacle: Obstacle): void {
    this.state = { is: 'blocked', obstacle };
    this.claimant.notify();
  }

  /** Those who entered through it lose the key too, whatever state its own call is in. */
  lose(reason: string): void {
    if (this.lossReason !== undefined) return;
    this.lossReason = reason;
    this.claimant.notify();
    this.inner?.lose(reason);
  }

  /** Its call has run for too long. It loses the key, but those who share its lease do not. */
  abandon(reason: string): void {
    if (this.state.is !== 'held' || this.lossReason !== undefined) return;
    this.lose(reason);
    this.gate.abandoned(this.state);
  }

  /** Why a held claim no longer counts. It goes by the clock, so it is right straight after a pause. */
  lossAt(now: number): string | undefined {
    return (this.state.is === 'held' ? this.state.lease.lossAt(now) : undefined) ?? this.lossReason;
  }

  letGo(): void {
    if (--this.keepers === 0) this.claimant.notify();
  }
}
