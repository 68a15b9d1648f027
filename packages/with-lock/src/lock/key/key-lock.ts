import type { Failure, LeaseAnswer, Share } from '../store/store.js';
import type { Linked, LinkedList } from '../support/linked-list.js';

/** Why a call does not have a key. Waiting helps only with `busy`, and with a failure that is not final. */
export type Obstacle =
  | { readonly kind: 'busy'; readonly freeAt?: number; readonly why?: string }
  | Failure
  | { readonly kind: 'too many waiters' }
  /** The ticket was used, or has expired. */
  | { readonly kind: 'bad ticket' }
  /** It asks for more of the key than its own caller holds. */
  | { readonly kind: 'asks too much' }
  /** Its transaction may read from a snapshot that is older than the lock. */
  | { readonly kind: 'old snapshot' }
  /** The caller or scope through which it would enter has lost the key. */
  | { readonly kind: 'lost'; readonly reason: string };

export const HELD_BY_ANOTHER: Obstacle = { kind: 'busy' };

export interface Refusal {
  readonly key: string;
  readonly obstacle: Obstacle;
}

/** How far a call is with its keys as a whole. */
export type Progress = 'held' | 'undecided' | Refusal;

export interface ReleaseListener {
  released(answer: LeaseAnswer): void;
}

/** What queues and leases know of a call. None of this runs the user's code. */
export interface KeyCall extends ReleaseListener {
  /** The keys that it takes, in order. */
  readonly keys: readonly string[];
  readonly ttl: number;
  readonly wait: number;
  readonly minHold: number;
  readonly share: Share | undefined;
  /** Has it look at its keys soon, since one of them has changed. */
  notify(): void;
  /** If it waits for the key, has it leave that queue and choose one anew. */
  requeue(key: string, now: number): void;
}

/** Where calls wait for a key. It ends the wait with `KeyLock.grant`, and may tell an obstacle with `block`. */
export interface Queue {
  /** When a plain holder last left. Only a queue that sees every holder of its key can tell. */
  readonly lastLeftAt?: number;
  join(waiter: KeyLock): void;
  /** Has the waiter granted or blocked as soon as either is known. Otherwise it may hear nothing until its grant. */
  poll(waiter: KeyLock, now: number): void;
  leave(waiter: KeyLock): void;
}

/** What a holder has its key from: a lease, or the queue of a caller or scope that has the key already. */
export interface Grantor {
  /** Lets a call in at once. There must be room for it. */
  admit(holder: KeyLock, now: number): void;
  /** Tells the holder's call `released`, once the store has said all that it must. */
  release(holder: KeyLock, now: number): void;
  /** One of its holders was abandoned. Once all have been, the key is left to expire. */
  holderAbandoned(): void;
}

/** A ticket for which a lease's release will reserve the key. */
export interface PendingTicket {
  readonly secret: string;
  /** For how long, if the release is at this time. */
  timeLeft(now: number): number;
}

/** A lease, as the calls that have a key through it see it. `Lease` explains each member. */
export interface HeldLease {
  readonly token: string;
  readonly isHeld: boolean;
  readonly confirmedAt: number;
  readonly ticket: PendingTicket | undefined;
  resumedWith: string | undefined;
  holderIdentity: { readonly fence: number } | undefined;
  lossAt(now: number): string | undefined;
  isInDoubt(now: number): boolean;
  verify(now: number, answer: (answer: LeaseAnswer) => void): void;
  lose(reason: string): void;
  reserveUntil(time: number): void;
  setTicket(ticket: PendingTicket | undefined): () => void;
}

export interface Held {
  readonly is: 'held';
  readonly lease: HeldLease;
  readonly fence: number;
  readonly grantor: Grantor;
}

/** Where further calls wait to enter a key through one holder. */
export interface NestedQueue extends Queue {
  lose(reason: string): void;
  /** Has each of its waiters choose a queue anew. */
  dismissWaiters(now: number): void;
  /** If it is a scope's, it lets nobody in while it is paused. */
  setPaused(isPaused: boolean, now: number): void;
}

export const UNDECIDED = { is: 'undecided' } as const;

/** One call's lock on one of its keys, from the queue to the release. */
export class KeyLock implements Linked<KeyLock> {
  state: typeof UNDECIDED | { readonly is: 'blocked'; readonly obstacle: Obstacle } | Held =
    UNDECIDED;
  lossReason: string | undefined = undefined;
  inner: NestedQueue | undefined = undefined;
  /** How many others need the key, such as inner calls and scopes. It is not released before they let go. */
  keepers = 0;
  previous: KeyLock | undefined = undefined;
  next: KeyLock | undefined = undefined;

  /** @param arrival Its number in the order in which the app's calls came to their keys, or 0 until it has one. */
  constructor(
    readonly key: string,
    readonly call: KeyCall,
    readonly queue: Queue,
    public arrival = 0,
  ) {}

  grant(lease: HeldLease, fence: number, grantor: Grantor): void {
    this.state = { is: 'held', lease, fence, grantor };
    this.call.notify();
  }

  block(obstacle: Obstacle): void {
    this.state = { is: 'blocked', obstacle };
    this.call.notify();
  }

  /** Calls that have entered through it lose the key too, whatever state its own call is in. */
  lose(reason: string): void {
    if (this.lossReason !== undefined) return;
    this.lossReason = reason;
    this.call.notify();
    this.inner?.lose(reason);
  }

  /** Its call has run for too long. It loses the key, but others on the same lease do not. */
  abandon(reason: string): void {
    if (this.state.is !== 'held' || this.lossReason !== undefined) return;
    this.lose(reason);
    this.state.grantor.holderAbandoned();
  }

  /** Why the key is lost, if it is. It goes by the clock, so it is right straight after a pause of the process. */
  lossAt(now: number): string | undefined {
    return (this.state.is === 'held' ? this.state.lease.lossAt(now) : undefined) ?? this.lossReason;
  }

  letGo(): void {
    if (--this.keepers === 0) this.call.notify();
  }
}

/** Why the holders have lost their key, if there are some and all of them have. */
export function lossOfAll({ first }: LinkedList<KeyLock>): string | undefined {
  for (let holder = first; holder; holder = holder.next) {
    if (holder.lossReason === undefined) return undefined;
  }
  return first?.lossReason;
}
