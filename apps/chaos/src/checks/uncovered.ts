import type { Span } from '../clock.js';
import type { History } from '../history/history.js';
import type { Settings } from '../settings.js';

/**
 * Without `confirmReplicas`, a replaced primary that still has clients can grant beside its
 * successor. That explains a span only if Redis was seen to do so for this very key, and the span
 * lies between the end of the successor's `restartGrace` and the end of that lease.
 */
export function isUncovered(
  key: string,
  { from, until }: Span,
  { rivalLeases }: History,
  { ttl, confirmReplicas }: Settings,
): boolean {
  if (confirmReplicas > 0) return false;
  return rivalLeases.some(
    (lease) => lease.key === key && from >= lease.promotedAt + ttl && until <= lease.at + ttl,
  );
}
