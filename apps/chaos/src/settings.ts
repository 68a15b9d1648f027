import type { FaultName } from './faults/names.js';

export const TOPOLOGIES = ['single', 'sentinel', 'cluster'] as const;
export const LOCKS = ['ours', 'set-nx'] as const;

export const WORKER_COUNT = 5;
export const PREFIX = 'lock:';

export type TopologyName = (typeof TOPOLOGIES)[number];

/** Everything that defines a run. Times are in milliseconds. */
export interface Settings {
  readonly topology: TopologyName;
  readonly lock: (typeof LOCKS)[number];
  readonly seed: number;
  /** No fault starts after this long. At 0, each fault strikes once. */
  readonly duration: number;
  /** The classic test of lease locks: one key, one caller in each process, and only freezes. */
  readonly classic: boolean;
  readonly faults: readonly FaultName[];
  readonly keys: readonly string[];
  /** Also the `restartGrace`, by the library's default. */
  readonly ttl: number;
  readonly redisTimeout: number;
  readonly confirmReplicas: number;
  /** The directory for the history, the workers' log, the report and the timeline. */
  readonly out: string;
}

export function redisKeyOf(key: string): string {
  return PREFIX + key;
}
