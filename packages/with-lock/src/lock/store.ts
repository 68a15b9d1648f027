import type { Share } from './share.js';

/** What keeps leases for all processes: a server, or memory in tests. */
export interface LockStore {
  /** Whether a session keeps the process alive until it is closed, as a connection does. */
  readonly keepsProcessAlive?: boolean;
  /** Each app opens one session. To the store, a session is one process. */
  open(listener: StoreListener): StoreSession;
}

/**
 * Every request is answered once, and never from inside the call that made it. A store need not
 * answer on time: callers keep their own deadlines. Times are read from `performance.now()`.
 *
 * Requests for one key reach the store in the order in which they were made. Only one that the store
 * has put off, or that has to be sent again, may be overtaken: a renewal can't wait behind a grant.
 */
export interface StoreSession {
  /** Settles once the first attempt to connect has ended, either way. */
  readonly opened: Promise<void>;
  /** Sets its keys apart from those of other apps on the server. The fence stores it, so it must not change. */
  readonly namespace?: string;

  /** A session has at most one unanswered acquire a key. Any answer but a grant takes nothing. */
  acquire(request: AcquireRequest, answer: (answer: AcquireAnswer) => void): void;
  /** Swaps a ticket's secret for a lease, whoever waits. Any answer but a grant leaves the ticket good. */
  resume(request: ResumeRequest, answer: (answer: ResumeAnswer) => void): void;
  /** Under a limit it also sets the lease's places, in case the store has lost a change. */
  renew(lease: LeaseId, duration: number, answer: (answer: RenewAnswer) => void): void;
  /** Ends a lease. The key stays taken for `keepFor` more. */
  release(lease: LeaseId, keepFor: number, answer: (answer: ReleaseAnswer) => void): void;
  /** Gives back the places of a lease under a limit, but for those that it says it has. */
  shrink(lease: LeaseId, answer: (answer: ReleaseAnswer) => void): void;
  /** This session no longer asks for the key. It gives up its place in the queue, if it has one. */
  withdraw(key: string): void;

  inspect(key: string): Promise<LockInfo | null>;
  list(pattern: string): AsyncIterable<LockInfo>;
  forceRelease(key: string): Promise<boolean>;

  /**
   * A lease that has had no other confirmation for this long may have been lost with the store's data.
   * For a lease that is held, it never shrinks.
   */
  longestSilence(confirmation: Confirmation): number;
  /** Why requests for this key can't be answered right now, if that is known. */
  outage(key: string): Error | undefined;
  weaknesses(): Weakness[];
  /** Unused keys, one on each server. */
  probeKeys(): string[];
  /** Lets requests that are under way finish, then closes all that the session opened. */
  close(): Promise<void>;
}

/** A promise that the store can't keep in full. */
export interface Weakness {
  readonly kind: 'no wake-ups' | 'wake-ups need a hash tag' | 'eviction' | 'refused command';
  /** Says what is wrong, and what follows from it. */
  readonly text: string;
}

export interface StoreListener {
  readonly log: Log;
  /** The key may be free for this session. */
  woken(key: string): void;
  /** An operator took this lease away. */
  revoked(key: string, token: string): void;
  /** Wake-ups may have been missed. */
  wakeAll(): void;
  /** Leases may have been lost. */
  renewAll(): void;
  /** Those that are held now. */
  leases(): LeaseId[];
  /** An operator asks what these leases of this session are used for. Gives an answer for each. */
  describe?(leases: readonly LeaseName[]): LeaseUse[];
}

export type LeaseName = Pick<LeaseId, 'key' | 'token'>;

/** What a process says of a key that the store shows it to hold. */
export interface LeaseUse {
  /** Of the oldest call that has the key. Both are `null` if none has it any longer. */
  readonly method: string | null;
  readonly heldFor: number | null;
  /** How many calls of that process wait for the key. */
  readonly waitingCalls: number;
}

export interface Log {
  log(message: string): void;
  warn(message: string): void;
  error(message: string): void;
}

export interface AcquireRequest {
  readonly key: string;
  readonly duration: number;
  /** How many consecutive fences a grant reserves. */
  readonly fences: number;
  /** Whether to take, or keep, a place in the key's queue if it is busy. */
  readonly queue: boolean;
  readonly share: Share | undefined;
  /** For how many holders it asks, each with that share. The store may grant fewer. */
  readonly holders: number;
  /** A lease on the shared key. If the key still has it, the grant adds the holders to it. */
  readonly joins: Joined | undefined;
}

export interface Joined {
  readonly token: string;
  /** The places that it keeps beside those of the new holders. */
  readonly places: number;
  readonly version: number;
}

export interface ResumeRequest {
  readonly key: string;
  readonly secret: string;
  readonly duration: number;
  /** Whether the ticket is good again if the call's work or scope fails. */
  readonly isRevocable: boolean;
}

export interface LeaseId {
  readonly key: string;
  readonly token: string;
  readonly ttl: number;
  /** Under a limit, its weight is the places of all of its holders. */
  readonly share?: Share | undefined;
  /** Rises with each change of its places. A store ignores places of an earlier version than it has. */
  readonly version?: number;
  /** The latest grant or renewal, as the store gave it. */
  readonly confirmation: Confirmation;
  /** False once it is lost or released. An earlier renewal must not bring it back then. */
  readonly isHeld?: boolean;
  /** The secret of a ticket, to which its release leaves the key. */
  readonly secret?: string | undefined;
}

export interface Confirmation {
  /** The lease runs from no earlier than this. */
  readonly sentAt: number;
}

export interface Grant extends Confirmation {
  readonly kind: 'granted';
  readonly token: string;
  /** For how many holders it is. One by default. */
  readonly holders?: number;
  /** The first of the reserved fences. */
  readonly fence: number;
}

export interface Busy {
  readonly kind: 'busy';
  /** When to ask again if no wake-up comes. Asking is also what keeps a place in the queue. */
  readonly recheckIn: number;
  /** When the key frees itself unless it is renewed. */
  readonly expiresIn: number;
  /** The holder has ended, and only its `minHold` keeps the key. */
  readonly resting: boolean;
}

export interface Failure {
  readonly kind: 'failed';
  readonly cause: Error;
  /** How long it will last, if that is known. */
  readonly endsIn?: number;
  /** It is not to be asked again sooner than this. */
  readonly recheckIn?: number;
  /** Asking again would not help, so waiters fail now and not when their wait ends. */
  readonly final?: boolean;
}

export type AcquireAnswer = Grant | Busy | Failure;

export type ResumeAnswer =
  | (Grant & { readonly ticketEndsAt: number })
  /** The key is not the ticket's. `heldBy` is the token of a running lease that has it alone. */
  | { readonly kind: 'refused'; readonly heldBy: string | undefined }
  /** Another call has swapped it. Even if that is not revocable, it may have failed, and be about to give it back. */
  | { readonly kind: 'taken'; readonly isRevocable: boolean }
  | Failure;

export type RenewAnswer =
  (Confirmation & { readonly kind: 'renewed' }) | { readonly kind: 'gone' } | Failure;

/** `gone` is certain: the lease was not there, and no earlier try of this release removed it. */
export type ReleaseAnswer = { readonly kind: 'released' } | { readonly kind: 'gone' } | Failure;

export interface HolderInfo {
  /** `host:pid`, `detached` for a ticket, or `unknown` for a holder that does not use this library. */
  readonly holder: string;
  /** In milliseconds. `Infinity` for another client's key that has no expiry. */
  readonly expiresIn: number;
  /** How many of the key's places it takes. */
  readonly weight: number;
}

export interface LockInfo {
  readonly key: string;
  /** The first of the holders. */
  readonly holder: string;
  /** When the last of the holders' leases ends. */
  readonly expiresIn: number;
  readonly waitingProcesses: number;
  readonly mode: 'exclusive' | 'shared';
  /** 1 for a plain lock, `Infinity` for readers, and else the smallest among the holders. */
  readonly limit: number;
  /** One for each lease. The holders of a shared key in one process mostly have one between them. */
  readonly holders: readonly HolderInfo[];
}

export function lockInfo(
  key: string,
  limit: number,
  holders: readonly HolderInfo[],
  waitingProcesses: number,
): LockInfo | null {
  if (!holders[0]) return null;
  const expiresIn = holders.reduce((latest, one) => Math.max(latest, one.expiresIn), 0);
  const mode = limit === Infinity ? 'shared' : 'exclusive';
  return { key, holder: holders[0].holder, expiresIn, waitingProcesses, mode, limit, holders };
}

export const RELEASED = { kind: 'released' } as const;
export const GONE = { kind: 'gone' } as const;

export function noAnswer(): Error {
  return new Error('The server did not answer in time');
}
