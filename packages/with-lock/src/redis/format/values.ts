import type { HolderInfo } from '../../lock/store/admin.js';
import { isLimited } from '../../lock/store/share.js';
import type { Share } from '../../lock/store/store.js';
import type { LeaseRecord } from './lease.js';

// What a lock key may hold. It is a stored format, which docs/stored-format.md describes.
//
//   wl:<host>:<pid>:<random>:<counter>             a token: one holder has the key
//   <token>+                                       only a minHold keeps it
//   ticket:<secret>                                it was detached
//   shared <limit> <entry> ...                     its holders share it. Readers have the limit 0.
//   <token>~<limit>~<version>=<end>*<weight>       such an entry. Version 0.2 wrote none of the "~".

export const TOKEN_PREFIX = 'wl:';
const RESERVED_SUFFIX = '+';
export const TICKET_PREFIX = 'ticket:';
const SHARED_PREFIX = 'shared';

const PROCESS = new RegExp(`^${TOKEN_PREFIX}([^:]*):(\\d+):`);
const SHARED = new RegExp(`^${SHARED_PREFIX} (\\d+) `);
const SHARED_HOLDER = /([^\s~]+)(?:~(\d+)~\d+)?=(\d+)\*(\d+)/g;

/** What a key holds once its holder has ended, for as long as it stays taken. */
export function reservedValue({ token, secret }: Pick<LeaseRecord, 'token' | 'secret'>): string {
  return secret ? TICKET_PREFIX + secret : token + RESERVED_SUFFIX;
}

/** Names a lease together with the permits that it has now, so that a script can set those. */
export function withPermits({ token, share, version = 0 }: LeaseRecord): string {
  return share && isLimited(share) ? `${token}~${version}~${share.weight}` : token;
}

/** A forced release names a lease on a shared key by its whole entry. */
export function tokenIn(name: string): string {
  return name.replace(/~.*/, '');
}

/** The limit and the weight, as scripts take them. */
export function shareArguments(share: Share | undefined): [limit: string, weight: string] {
  if (!share) return ['', ''];
  return [share.limit === Infinity ? '0' : String(share.limit), String(share.weight)];
}

/** A holder, and what stands for it in the key. That may be a secret. */
export interface StoredHolder {
  readonly info: HolderInfo;
  readonly token: string;
}

/** Whether only a `minHold` or a ticket keeps the key. */
export function isReserved(token: string): boolean {
  return (
    token.startsWith(TICKET_PREFIX) || (PROCESS.test(token) && token.endsWith(RESERVED_SUFFIX))
  );
}

/** The process whose channel a token names, or nothing for another client's value. */
export function processOf(token: string): string | undefined {
  return PROCESS.test(token) ? token.slice(0, token.lastIndexOf(':')) : undefined;
}

/** @param now Redis's time in microseconds. */
export function readHolders(
  value: string,
  ttl: number,
  now: number,
): { limit: number; holders: StoredHolder[] } {
  const limit = SHARED.exec(value)?.[1];
  if (limit === undefined) {
    const info = { holder: holderOf(value), expiresIn: ttl < 0 ? Infinity : ttl, weight: 1 };
    return { limit: 1, holders: [{ info, token: value }] };
  }
  const entries = [...value.matchAll(SHARED_HOLDER)].filter(([, , , ends]) => Number(ends) > now);
  const holders = entries.map(([, token = '', , ends, weight]) => ({
    token,
    info: {
      holder: holderOf(token),
      expiresIn: Math.ceil((Number(ends) - now) / 1000),
      weight: Number(weight),
    },
  }));
  const limits = entries.map(([, , own = limit]) => Number(own) || Infinity);
  return { limit: limits.reduce((least, one) => Math.min(least, one), Infinity), holders };
}

/** Another client's value may be a secret, as a ticket's is, and stays hidden. */
function holderOf(token: string): string {
  const [, host, pid] = PROCESS.exec(token) ?? [];
  if (pid !== undefined) return `${host}:${pid}`;
  return token.startsWith(TICKET_PREFIX) ? 'detached' : 'unknown';
}
