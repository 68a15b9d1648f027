import type { Span } from '../clock.js';
import type { History } from '../history/history.js';
import type { Hold } from '../history/holds.js';
import type { Settings } from '../settings.js';
import type { Rescue } from './finding.js';

/**
 * Without `confirmReplicas`, a replaced primary that still has clients can grant beside its
 * successor. That explains a clash of two holds only if Redis was seen to do so for their key, and
 * the clash lies between the end of the successor's `restartGrace` and the end of that lease.
 * Gives nothing, so that the clash is a violation, unless it also did the fenced data no harm.
 */
export function uncoveredClash(
  [a, b]: [Hold, Hold],
  { from, until }: Span,
  { rivalLeases }: History,
  { ttl, confirmReplicas }: Settings,
): Rescue | undefined {
  const isExplained = rivalLeases.some(
    (lease) => lease.key === a.key && from >= lease.promotedAt + ttl && until <= lease.at + ttl,
  );
  return isExplained && confirmReplicas === 0 ? rescueOf(a, b) : undefined;
}

function rescueOf(a: Hold, b: Hold): Rescue | undefined {
  if (a.fence === undefined || b.fence === undefined || a.fence === b.fence) return undefined;
  const [stale, fresh] = a.fence < b.fence ? [a.call, b.call] : [b.call, a.call];
  if (stale.write && !stale.write.fenced) return 'write refused';
  // It never wrote, or did so in time for the other to build on its value.
  const staleValue = stale.write?.fenced?.[a.key] ?? 0;
  return staleValue < (fresh.write?.fenced?.[a.key] ?? Infinity) ? 'no stale write' : undefined;
}
