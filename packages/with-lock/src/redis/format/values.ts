import type { Share } from '../../lock/share.js';
import type { HolderInfo, LeaseId } from '../../lock/store.js';

// What a lock key may hold. It is a stored format, which docs/stored-format.md describes.
//
//   wl:<host>:<pid>:<random>:<counter>             a token: one holder has the key
//   <token>+                                       only a minHold keeps it
//   ticket:<secret>                                it was detached
//   shared <limit> <token>=<end>*<weight> ...      its holders share it. Readers have the limit 0.

export const TOKEN_MARK = 'wl:';
const RESTING_MARK = '+';
export const TICKET_MARK = 'ticket:';
const SHARED_MARK = 'shared';

const PROCESS = new RegExp(`^${TOKEN_MARK}([^:]*):(\\d+):`);
const SHARED = new RegExp(`^${SHARED_MARK} (\\d+) `);
const SHARED_HOLDER = /(\S+)=(\d+)\*(\d+)/g;

/** What a key holds once its holder has ended, for as long as it stays taken. */
export function restingValue({ token, secret }: Pick<LeaseId, 'token' | 'secret'>): string {
  return secret ? TICKET_MARK + secret : token + RESTING_MARK;
}

/** The limit and the weight, as scripts take them. */
export function shareArguments(share: Share | undefined): [limit: string, weight: string] {
  if (!share) return ['', ''];
  return [share.limit === Infinity ? '0' : String(share.limit), String(share.weight)];
}

/** @param now Redis's time in microseconds. */
export function readHolders(
  value: string,
  ttl: number,
  now: number,
): { limit: number; holders: HolderInfo[] } {
  const limit = SHARED.exec(value)?.[1];
  if (limit === undefined) {
    return {
      limit: 1,
      holders: [{ holder: holderOf(value), expiresIn: ttl < 0 ? Infinity : ttl, weight: 1 }],
    };
  }
  const holders = [...value.matchAll(SHARED_HOLDER)].map(([, token = '', ends, weight]) => ({
    holder: holderOf(token),
    expiresIn: Math.ceil((Number(ends) - now) / 1000),
    weight: Number(weight),
  }));
  return {
    limit: Number(limit) || Infinity,
    holders: holders.filter(({ expiresIn }) => expiresIn > 0),
  };
}

/** Another client's value may be a secret, as a ticket's is, and stays hidden. */
function holderOf(token: string): string {
  const [, host, pid] = PROCESS.exec(token) ?? [];
  if (pid !== undefined) return `${host}:${pid}`;
  return token.startsWith(TICKET_MARK) ? 'detached' : 'unknown';
}
