import type { Span } from '../clock.js';
import type { FaultName } from '../faults/names.js';

/** A number for each key: a counter's value, or a fence. */
export type PerKey = Readonly<Record<string, number>>;

export type Outcome = 'done' | 'busy' | 'unavailable' | 'lost' | 'unexpected';

/** Every counter is kept twice: in PostgreSQL behind the fence, and with only the lock to guard it. */
export interface Counters {
  /** Absent when the fence refused the read or the write. */
  readonly fenced?: PerKey;
  readonly unfenced: PerKey;
}

/** How a call takes its keys. With none of these, it has them alone. */
export interface Manner {
  readonly ttl?: number;
  readonly limit?: number;
  readonly weight?: number;
  readonly mode?: 'shared';
  /** It resumes this ticket. */
  readonly ticket?: string;
}

export interface CallStart extends Manner {
  readonly worker: number;
  /** A worker that was killed comes back as another process. */
  readonly process: string;
  readonly keys: readonly string[];
  readonly wait: number;
  readonly inTransaction?: boolean;
}

export type CallEvent = { readonly call: string; readonly at: number } & (
  | ({ readonly type: 'called' } & CallStart)
  | { readonly type: 'entered'; readonly fences: PerKey }
  /** `at` was read just before an `assertHeld()` that passed. */
  | { readonly type: 'valid' }
  /** `assertHeld()` threw. */
  | { readonly type: 'told' }
  | ({ readonly type: 'wrote' } & Counters)
  | { readonly type: 'worked' }
  | { readonly type: 'ended'; readonly outcome: Outcome; readonly detail?: string }
);

/** From the strike until the fault was healed. */
export interface Fault extends Span {
  readonly type: 'fault';
  readonly name: FaultName;
  readonly worker: number;
  readonly key: string;
  /** When the run began to set it up. */
  readonly plannedAt: number;
  /** Why the fault could not be carried through as planned. */
  readonly mishap?: string;
}

/** A process wanted to run and could not: it was frozen, or the machine was busy. */
export interface Stall extends Span {
  readonly type: 'stall';
  readonly process: string;
}

export interface Exit {
  readonly type: 'exit';
  readonly process: string;
  readonly at: number;
  readonly how: 'killed' | 'by itself' | 'crashed' | 'would not exit';
}

/** These workers could not reach a primary that serves. */
export interface Outage extends Span {
  readonly type: 'outage';
  readonly workers: readonly number[];
  /** It ended with another server as the primary. */
  readonly failover: boolean;
}

/** Redis said that it had evicted a lock's key. */
export interface Eviction {
  readonly type: 'eviction';
  readonly key: string;
  readonly at: number;
}

/** Somewhere in this span, these keys were taken from whoever held them. */
export interface Deletion extends Span {
  readonly type: 'deletion';
  readonly by: 'flush' | 'force';
  readonly keys: readonly string[];
  /** A lease with a higher fence was granted afterwards. */
  readonly lastFence: number;
}

/** The counters in PostgreSQL when all work was over. */
export interface Tally {
  readonly type: 'tally';
  readonly values: PerKey;
}

/** A key that Redis still had when all work was over. */
export interface Leftover {
  readonly type: 'leftover';
  readonly redisKey: string;
  readonly at: number;
  /** Null if it never expires. */
  readonly expiresIn: number | null;
}

/** A worker ran a tick of the scheduled job, or its log says that it skipped one. */
export interface TickEvent {
  readonly type: 'tick';
  readonly was: 'ran' | 'skipped';
  /** When it was due, on the wall clock. */
  readonly tick: number;
  /** The same on the run's clock. */
  readonly dueAt: number;
  readonly at: number;
  readonly worker: number;
  readonly process: string;
}

export type HistoryEvent =
  CallEvent | Fault | Stall | Exit | Outage | Eviction | Deletion | Tally | Leftover | TickEvent;
