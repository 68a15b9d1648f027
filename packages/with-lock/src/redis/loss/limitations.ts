import type { Limitation } from '../servers/limitation.js';
import type { Server } from '../servers/server.js';
import type { StoreParts } from './store-parts.js';

const NO_IDENTITY =
  'Redis does not say in INFO which server it is, so a restart or a failover is noticed only where the stored data shows a loss.';
const NO_PROMOTIONS =
  'Redis does not say in INFO whether it was promoted, so a failover that keeps its id is noticed only where the stored data shows a loss.';
const HASH_TAG = "Put a hash tag in the option prefix, as in '{lock}:'.";
export const IDLE_SLOT_GRACE = `While this Cluster evicts under an allkeys policy, a slot that was idle grants nothing for restartGrace. ${HASH_TAG}`;
const NO_POLICY = `This Cluster does not say in INFO what it evicts, and under an allkeys policy it could free a held key unnoticed. ${HASH_TAG}`;

/** The limitations that `INFO` shows. Each is listed once, however many servers have it. */
export function limitationsOf(parts: StoreParts): Limitation[] {
  const { topology, layout } = parts;
  const found = new Map<string, Limitation['kind']>();
  for (const server of topology.servers().filter(({ outage }) => !outage)) {
    const { identity, showsEveryEpoch } = server.info;
    if (!showsEveryEpoch)
      found.set(identity === undefined ? NO_IDENTITY : NO_PROMOTIONS, 'refused command');
    if (idleSlotsHaveGrace(parts, server)) found.set(IDLE_SLOT_GRACE, 'eviction');
    if (!layout.hasOneSlot && server.history.eviction.mayTake === 'unknown')
      found.set(NO_POLICY, 'eviction');
  }
  return [...found].map(([text, kind]) => ({ kind, text }));
}

/**
 * Whether unused slots begin with a grace. Each slot has a lease backup of its own, and one that
 * was never written looks the same as one that was evicted.
 */
export function idleSlotsHaveGrace({ layout }: StoreParts, server: Server): boolean {
  return !layout.hasOneSlot && server.history.eviction.mayTake === 'all';
}
