import { describeError } from '../../../common/text.js';
import { logger } from '../../common/logger.js';

/** What follows if a part of a client can't be covered, and what to do then. */
const CONSEQUENCES = {
  transactions:
    'a lock ends before the commit of a transaction around it. Put such transactions in locks.scope()',
  replicas: 'a holder may read old data from a replica. Name the primary in its reads',
  snapshots: 'a transaction that reads before it locks can lose an update. Use READ COMMITTED',
};

export type Part = keyof typeof CONSEQUENCES;

/** Each warning is logged once, since an app may make a client for each tenant or request. */
const warned = new Set<string>();

export function warnUncovered(library: string, part: Part, why: string): void {
  const warning = `This version of ${library} is not known (${why}), so ${CONSEQUENCES[part]}, or update nestjs-with-lock.`;
  if (!warned.has(warning)) logger.warn(warning);
  warned.add(warning);
}

/** Gives whether the part could be covered. If not, the log says what follows, and the app runs on. */
export function tryToCover(library: string, part: Part, cover: () => void): boolean {
  try {
    cover();
    return true;
  } catch (error) {
    warnUncovered(library, part, describeError(error));
    return false;
  }
}
