// What operators and health checks need of a store. No call of the lock uses any of it.

import type { Store, StoreListener, StoreSession } from './store.js';

/** A store as an app needs it: for its calls, and for its operators. */
export interface LockStore extends Store {
  open(listener: StoreListener & AdminListener): StoreSession & { readonly admin: StoreAdmin };
}

export interface StoreAdmin {
  inspect(key: string): Promise<LockInfo | null>;
  list(glob: string): AsyncIterable<LockInfo>;
  /** Deletes the key's leases, and tells their sessions. Gives whether there was one. */
  forceRelease(key: string): Promise<boolean>;
  /** Unused keys for a health check. Locking all of them tries every part of the store. */
  healthKeys(): string[];
  /** The promises that the store can't keep in full, each with what follows from that. */
  limitations(): readonly { readonly text: string }[];
}

export interface AdminListener {
  /** An operator asks what these leases of this session are used for. Gives an answer for each. */
  describe(leases: readonly LeaseName[]): LeaseUse[];
}

export interface LeaseName {
  readonly key: string;
  readonly token: string;
}

/** What a process says of a key that the store shows it to hold. */
export interface LeaseUse {
  /** Of the oldest call that has the key. Both are `null` if none has it any longer. */
  readonly method: string | null;
  readonly heldFor: number | null;
  /** How many calls of that process wait for the key. */
  readonly waitingCalls: number;
}

export interface HolderInfo {
  /** `host:pid`, `detached` for a ticket, or `unknown` for a holder that does not use this library. */
  readonly holder: string;
  /** In milliseconds. `Infinity` for another client's key that has no expiry. */
  readonly expiresIn: number;
  /** How many of the key's permits it takes. */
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
