import type { FaultName } from './faults/names.js';

export const TOPOLOGIES = ['single', 'sentinel', 'cluster'] as const;
export const LOCKS = ['ours', 'set-nx'] as const;

export const WORKER_COUNT = 5;
export const PREFIX = 'lock:';

/** The keys beside the counters' own, one for each other way to use the lock. */
export const POOL = { key: 'pool', limit: 3 } as const;
export const CATALOG = 'catalog';
export const LEADER = 'leader';
export const SEAT = 'seat';
export const JOB = { key: 'job', period: 1_000 } as const;

/** In leases. A `ttl` above the grace, which some calls ask for. */
export const LONG_TTL = 3;

/** The module's `wait`. The run sets it, since it must know how long `resume` may wait for Redis. */
export const MODULE_WAIT = 15_000;

/** How often a call reads and writes PostgreSQL in one transaction. */
export const CHANCE_OF_TRANSACTION = 0.25;

export type TopologyName = (typeof TOPOLOGIES)[number];

/** Everything that defines a run. Times are in milliseconds. */
export interface Settings {
  readonly topology: TopologyName;
  readonly lock: (typeof LOCKS)[number];
  /** PostgreSQL is written through `pg` itself, and so has no fence. */
  readonly plainPg: boolean;
  readonly seed: number;
  /** No fault starts after this long. At 0, each fault strikes once. */
  readonly duration: number;
  /** The classic test of lease locks: one key, one caller in each process, and only freezes. */
  readonly classic: boolean;
  readonly faults: readonly FaultName[];
  /** Each guards a counter. */
  readonly keys: readonly string[];
  /** Whether there are also a limit, readers and writers, a leader, tickets and a scheduled job. */
  readonly sharing: boolean;
  readonly ttl: number;
  readonly redisTimeout: number;
  readonly confirmReplicas: number;
  /** The directory for the history, the workers' log, the report and the timeline. */
  readonly out: string;
}

/** The module's options in which apps differ. */
export interface OwnOptions {
  readonly ttl?: number;
  readonly restartGrace?: number;
}

/** Three workers are alike. One has a long default `ttl`, and one a longer `restartGrace`. */
export function ownOptionsOf(worker: number, { ttl }: Settings): OwnOptions {
  return { ttl: worker === 3 ? LONG_TTL * ttl : ttl, restartGrace: worker === 4 ? 1.5 * ttl : ttl };
}

export function allKeys({ keys, sharing }: Settings): string[] {
  return [...keys, ...(sharing ? [POOL.key, CATALOG, LEADER, SEAT] : [])];
}

export function redisKeyOf(key: string): string {
  return PREFIX + key;
}
