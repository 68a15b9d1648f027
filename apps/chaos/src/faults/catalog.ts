import type { Range } from '../random.js';
import type { TopologyName } from '../settings.js';
import { flush, forceRelease } from './deletions.js';
import { evict } from './eviction.js';
import { deposePrimary, failOver, isolatePrimary, promoteStarvedReplica } from './failovers.js';
import type { FaultName } from './names.js';
import { behindHoldersBack, blackHole, cut, delay, dropReplies } from './network-faults.js';
import { freeze, kill, visit } from './process-faults.js';
import { exhaustMemory, flushScripts, migrateSlot, reshard } from './redis-faults.js';
import { restartEmpty, restartWithData, restartFromSnapshot, startLate } from './restarts.js';
import { atOnce, type Prepare } from './strike.js';

/** Times are in leases, and count from the strike. */
export interface FaultKind {
  readonly prepare: Prepare;
  /** Absent where the fault takes as long as it takes. */
  readonly lasts?: Range;
  /** How long the holder goes on working. */
  readonly works: Range;
  /** What Redis may lose by it. After losing recent writes, it has older data again. */
  readonly loses?: 'keys' | 'recent writes';
  /** A healthy Redis goes through it, so it may fail no call. */
  readonly isHealthy?: true;
  readonly only?: readonly TopologyName[];
}

// The holder works on past the end of the grace, so it is alone only if it has kept its key.
const RESTART = { works: [1.2, 1.6], loses: 'recent writes' } as const;
const EVICTION = { lasts: [0.5, 1.3], works: [1.2, 1.6], loses: 'keys' } as const;
const FAILOVER = {
  works: [1.7, 2.2],
  loses: 'recent writes',
  only: ['sentinel', 'cluster'],
} as const;

export const FAULTS: Record<FaultName, FaultKind> = {
  kill: { prepare: atOnce(kill), works: [1, 1] },
  freeze: { prepare: atOnce(freeze), lasts: [1.3, 1.8], works: [0.5, 1] },
  cut: { prepare: atOnce(cut), lasts: [0, 1.5], works: [0.2, 1.5] },
  'black-hole': { prepare: atOnce(blackHole), lasts: [1.2, 1.8], works: [1.2, 1.6] },
  delay: { prepare: atOnce(delay), lasts: [1.3, 2], works: [0.1, 1.5] },
  'dropped-reply': { prepare: atOnce(dropReplies), lasts: [1, 1.5], works: [0.1, 0.8] },
  'empty-restart': { ...RESTART, prepare: behindHoldersBack(restartEmpty), loses: 'keys' },
  'snapshot-restart': { ...RESTART, prepare: behindHoldersBack(restartFromSnapshot) },
  'planned-restart': { ...RESTART, prepare: restartWithData },
  'late-starter': { ...RESTART, prepare: startLate },
  'evict-volatile': { ...EVICTION, prepare: evict('volatile') },
  'evict-allkeys': { ...EVICTION, prepare: evict('allkeys') },
  flush: { prepare: atOnce(flush), works: [0.4, 1] },
  'force-release': { prepare: atOnce(forceRelease), works: [0.4, 1] },
  'script-flush': { prepare: atOnce(flushScripts), lasts: [0.6, 1], works: [0.1, 0.6] },
  'out-of-memory': { prepare: atOnce(exhaustMemory), lasts: [0.5, 1.5], works: [0.3, 1.3] },
  'crash-failover': { ...FAILOVER, prepare: failOver('crash') },
  'manual-failover': { ...FAILOVER, prepare: failOver('manual') },
  'lossy-failover': { ...FAILOVER, prepare: behindHoldersBack(promoteStarvedReplica) },
  'deposed-primary': { ...FAILOVER, prepare: deposePrimary, lasts: [2, 2], only: ['sentinel'] },
  'isolated-primary': { ...FAILOVER, prepare: isolatePrimary, lasts: [1.7, 2.2] },
  visitor: { prepare: atOnce(visit), lasts: [0.3, 0.6], works: [0.3, 1], isHealthy: true },
  reshard: { prepare: atOnce(reshard), works: [0.3, 1], isHealthy: true, only: ['cluster'] },
  'slot-migration': {
    prepare: atOnce(migrateSlot),
    lasts: [0.5, 1.5],
    works: [0.3, 1.5],
    only: ['cluster'],
  },
};

export function faultsOf(topology: TopologyName): FaultName[] {
  const names = Object.keys(FAULTS) as FaultName[];
  return names.filter((name) => FAULTS[name].only?.includes(topology) ?? true);
}
