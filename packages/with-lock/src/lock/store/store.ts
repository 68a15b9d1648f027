// All that the engine needs of a store. test/contract is the suite that a store must pass.
//
// - Each request is answered once, and never from inside the call that made it. The answer may be
//   late: callers keep their own deadlines.
// - Requests for one key take effect in the order in which they were made. One that the store puts off,
//   or has to send again, may be overtaken.
// - Durations are milliseconds. Times are those of this process's `performance.now()`.

import type { Log } from '../../common/log.js';

/** Keeps the leases of all processes. */
export interface Store {
  /** Whether an open session keeps the process alive, as a connection does. */
  readonly keepsProcessAlive?: boolean;
  /** Each app opens one session. To the store, a session is one process. */
  open(listener: StoreListener): StoreSession;
}

/** What a store may tell the engine unasked. Each only saves time: the engine also asks by itself. */
export interface StoreListener {
  readonly log: Log;
  /** The key may be free for this session. */
  woken(key: string): void;
  /** An operator has taken this lease away. */
  revoked(key: string, token: string): void;
  /** Calls of `woken` may have been missed. */
  wakeAll(): void;
  /** Leases may be missing from the store. */
  renewAll(): void;
}

export interface StoreSession {
  /** Resolves once the first attempt to connect has ended, either way. */
  readonly opened: Promise<void>;
  /** Sets its keys apart from those of other apps in the store. The fence stores it, so it must not change. */
  readonly namespace?: string;
  /**
   * Grants the key if it has room, and no other session is ahead in its queue. A session has at most
   * one unanswered request of this kind for a key.
   */
  acquire(request: AcquireRequest, answer: (answer: AcquireAnswer) => void): void;
  /** Gives up this session's place in the key's queue, if it has one. */
  withdraw(key: string): void;
  /** Swaps a ticket for a lease, ahead of all who wait. After any other answer the ticket is as it was. */
  resume(request: ResumeRequest, answer: (answer: ResumeAnswer) => void): void;
  /** Why requests for this key can't be answered right now, if that is known. */
  outage(key: string): Error | undefined;
  /** Lets requests that are under way finish, then closes all that the session opened. */
  close(): Promise<void>;
}

/** A session's right to a key, until it expires or is released. The engine releases each one, even if lost. */
export interface StoredLease {
  readonly kind: 'granted';
  /** No other lease on the key has it. */
  readonly token: string;
  /** The first of its fences. All are higher than those of every earlier lease on the key. */
  readonly fence: number;
  /** For how many of the requested holders it was granted. */
  readonly holders: number;
  /** When the store passed it to the engine. It is read only then. */
  readonly grantedAt: number;
  /** When the latest request that granted or renewed it was sent. */
  readonly confirmedAt: number;
  /**
   * For how long after `confirmedAt` nobody else gets the key, even if the store loses its data
   * meanwhile. `Infinity` for a store that loses none. It does not fall before the next renewal.
   */
  readonly safeFor: number;
  /** Has it expire after that time. Under a limit it sets the permits too, in case a change was lost. */
  renew(duration: number, permits: Permits | undefined, answer: LeaseCallback): void;
  /** Gives back all permits but those, and wakes the first session in the queue. */
  shrink(permits: Permits, answer: LeaseCallback): void;
  /** Ends it, and wakes the first session in the queue. The key stays reserved for `keepFor` more. */
  release(keepFor: number, ticketSecret: string | undefined, answer: LeaseCallback): void;
  /** The engine counts it as lost, and renews it no more. The store must leave it to expire. */
  abandon(): void;
}

/** How a holder shares its key. A plain holder has none, and is alone. Readers and limits exclude each other. */
export interface Share {
  /** How many permits the key has. If its holders disagree, the lowest counts. Readers have `Infinity`. */
  readonly limit: number;
  /** How many permits one holder takes. */
  readonly weight: number;
}

/** How many permits a lease has. A store ignores them unless the version is higher than the last, which is 0 at first. */
export interface Permits {
  readonly count: number;
  readonly version: number;
}

export interface AcquireRequest {
  readonly key: string;
  /** After how long the lease expires. */
  readonly duration: number;
  /** For how long the engine trusts a lease with no renewal. A request about it need not be retried for longer. */
  readonly ttl: number;
  /** How many consecutive fences the lease needs. */
  readonly fences: number;
  /** Whether to take, or keep, a place in the key's queue if it is busy. */
  readonly queue: boolean;
  readonly share: Share | undefined;
  /** For how many holders it asks, each with that share. The store may grant fewer. */
  readonly holders: number;
  /** A lease of this session. If the key still has it, the holders' permits are added to `permits`, and set on it. */
  readonly joins: { readonly lease: StoredLease; readonly permits: Permits } | undefined;
}

export type AcquireAnswer =
  | StoredLease
  /** That many holders may use the lease in `joins`. With none, the engine asks again. */
  | { readonly kind: 'joined'; readonly holders: number }
  | Busy
  | Failure;

export interface Busy {
  readonly kind: 'busy';
  /** When to ask again if no wake-up comes. A place in the queue lapses unless it is asked for again. */
  readonly recheckIn: number;
  /** When the key frees itself unless it is renewed. */
  readonly expiresIn: number;
  /** Its holder has released it, and only the `keepFor` of that release keeps it. */
  readonly isReserved: boolean;
}

export interface ResumeRequest extends Pick<AcquireRequest, 'key' | 'duration' | 'ttl'> {
  readonly secret: string;
  /** Whether the new lease may be released to the ticket again. The store only tells this to rivals. */
  readonly isRevocable: boolean;
}

export type ResumeAnswer =
  | { readonly kind: 'resumed'; readonly lease: StoredLease; readonly ticketEndsAt: number }
  /** The key is not reserved for the ticket. `heldBy` is the token of a plain lease that has it. */
  | { readonly kind: 'refused'; readonly heldBy: string | undefined }
  /** The key's lease was swapped for this ticket. Even one that is not revocable may be about to go back to it. */
  | { readonly kind: 'taken'; readonly isRevocable: boolean }
  | Failure;

/** `gone` is certain: the lease was not there, and no earlier try of this request removed it. */
export type LeaseAnswer = { readonly kind: 'done' } | { readonly kind: 'gone' } | Failure;
export type LeaseCallback = (answer: LeaseAnswer) => void;

/** After a failed `acquire` or `resume`, the store sees to it that the request holds nothing. */
export interface Failure {
  readonly kind: 'failed';
  readonly cause: Error;
  /** How long it will last, if that is known. */
  readonly endsIn?: number;
  /** The engine does not ask again sooner than this. */
  readonly recheckIn?: number;
  /** Asking again would not help, so waiters fail now and not when their wait ends. */
  readonly final?: boolean;
}

export const DONE = { kind: 'done' } as const;
export const GONE = { kind: 'gone' } as const;
