import { covered } from '../clock.js';
import type { Deletion } from '../history/events.js';
import type { Call, History } from '../history/history.js';
import { type Hold, holdsOf } from '../history/holds.js';
import { stallsOf } from '../history/stalls.js';
import type { Settings } from '../settings.js';
import { TOLERANCE } from './on-time.js';

/**
 * The flush or forced release that took this key from the call, if the call stopped trusting its lock
 * as soon as is promised: at once if by force, and else at its next renewal. One that trusted it for
 * longer has no excuse.
 */
export function deletionUnder(
  call: Call,
  key: string,
  history: History,
  { ttl }: Settings,
): Deletion | undefined {
  const { calledAt, entered, validUntil = -Infinity, toldAt, ended } = call;
  const fence = entered?.fences[key];
  return history.deletions.find(({ by, keys, from, until, lastFence }) => {
    // A shared holder has no fence to date its lease by, and may be handed one that is a moment old.
    const isOlder = fence === undefined ? calledAt < until + TOLERANCE : fence <= lastFence;
    if (!keys.includes(key) || !isOlder || (toldAt ?? ended?.at ?? Infinity) < from) return false;
    const stalled = covered({ from, until: validUntil }, stallsOf(call.process, history));
    return validUntil - stalled <= until + (by === 'flush' ? ttl / 3 : 0) + TOLERANCE;
  });
}

export function wasDeleted(call: Call, history: History, settings: Settings): boolean {
  return call.keys.some((key) => deletionUnder(call, key, history, settings));
}

/** The holds on a key, each only up to the deletion of its lease. */
export function backedHoldsOf(key: string, history: History, settings: Settings): Hold[] {
  return holdsOf(key, history).flatMap((hold) => {
    const deletedAt = deletionUnder(hold.call, key, history, settings)?.from ?? Infinity;
    return hold.from > deletedAt ? [] : { ...hold, until: Math.min(hold.until, deletedAt) };
  });
}
