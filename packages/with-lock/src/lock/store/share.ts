import type { Share } from './store.js';

const READER: Share = { limit: Infinity, weight: 1 };

export function shareOf(options: {
  limit?: number;
  weight?: number;
  mode?: string;
}): Share | undefined {
  const { limit = 1, weight = 1, mode } = options;
  if (mode === 'shared') return READER;
  return limit > 1 ? { limit, weight } : undefined;
}

/** Whether it takes permits under a limit, and so is neither alone nor a reader. */
export function isLimited(share: Share | undefined): boolean {
  return share !== undefined && share.limit !== Infinity;
}

export function isSameShare(one: Share | undefined, other: Share | undefined): boolean {
  return one?.limit === other?.limit && one?.weight === other?.weight;
}

/** Whether a holder has all that a call beneath it asks for. */
export function isEnoughFor(held: Share | undefined, wanted: Share | undefined): boolean {
  if (!held) return true;
  if (!wanted || !isAlike(held, wanted)) return false;
  return held.limit <= wanted.limit && held.weight >= wanted.weight;
}

/** Whether two holders can have a key together: both are readers, or both have a limit. */
export function isAlike(one: Share | undefined, other: Share | undefined): boolean {
  return one !== undefined && other !== undefined && isLimited(one) === isLimited(other);
}
