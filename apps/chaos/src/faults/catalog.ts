import type { Range } from '../random.js';
import type { TopologyName } from '../settings.js';
import type { Topology } from '../stage/topology.js';
import { promoteStarvedReplica, starveReplica } from './lossy-failover.js';
import type { FaultName } from './names.js';
import { behindHoldersBack, blackHole, cut, delay, dropReplies } from './network-faults.js';
import { freeze, kill } from './process-faults.js';
import {
  crashPrimary,
  deposePrimary,
  exhaustMemory,
  flushScripts,
  migrateSlot,
  restartEmpty,
  switchPrimary,
} from './redis-faults.js';
import { watched } from './rival-leases.js';
import type { Inflict } from './strike.js';

/** Times are in leases, and count from the strike. */
export interface FaultKind {
  /** Runs before the holder takes the key. */
  readonly prepare?: (topology: Topology, redisKey: string) => Promise<void>;
  readonly inflict: Inflict;
  /** Absent where the fault takes as long as it takes. */
  readonly lasts?: Range;
  /** How long the holder goes on working. */
  readonly works: Range;
  readonly only?: readonly TopologyName[];
}

const REPLICATED = ['sentinel', 'cluster'] as const;

export const FAULTS: Record<FaultName, FaultKind> = {
  kill: { inflict: kill, works: [1, 1] },
  freeze: { inflict: freeze, lasts: [1.3, 1.8], works: [0.5, 1] },
  cut: { inflict: cut, lasts: [0, 1.5], works: [0.2, 1.5] },
  'black-hole': { inflict: blackHole, lasts: [1.2, 1.8], works: [1.2, 1.6] },
  delay: { inflict: delay, lasts: [1.3, 2], works: [0.1, 1.5] },
  'dropped-reply': { inflict: dropReplies, lasts: [1, 1.5], works: [0.1, 0.8] },
  'empty-restart': { inflict: behindHoldersBack(restartEmpty), works: [1, 1.5] },
  'script-flush': { inflict: flushScripts, lasts: [0.6, 1], works: [0.1, 0.6] },
  'out-of-memory': { inflict: exhaustMemory, lasts: [0.5, 1.5], works: [0.3, 1.3] },
  'crash-failover': { inflict: watched(crashPrimary), works: [1, 2.5], only: REPLICATED },
  'manual-failover': { inflict: watched(switchPrimary), works: [0.5, 2], only: REPLICATED },
  'lossy-failover': {
    prepare: starveReplica,
    inflict: watched(behindHoldersBack(promoteStarvedReplica)),
    works: [1, 1.5],
    only: REPLICATED,
  },
  'deposed-primary': {
    inflict: watched(deposePrimary),
    lasts: [2, 2],
    works: [2, 2],
    only: ['sentinel'],
  },
  'slot-migration': {
    inflict: migrateSlot,
    lasts: [0.5, 1.5],
    works: [0.3, 1.5],
    only: ['cluster'],
  },
};

export function faultsOf(topology: TopologyName): FaultName[] {
  const names = Object.keys(FAULTS) as FaultName[];
  return names.filter((name) => FAULTS[name].only?.includes(topology) ?? true);
}
