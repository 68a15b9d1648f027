import type { Outcome, PerKey } from '../history/events.js';
import type { Job } from './workload.js';

export interface Held {
  readonly fences: PerKey;
  assertHeld(): void;
}

export type Work = (held: Held) => Promise<void>;

/** The lock on trial. */
export interface Lock {
  run(job: Job, work: Work): Promise<void>;
  /** The bare lock has none of these. */
  readonly extras?: Extras;
  forceRelease(key: string): Promise<unknown>;
  outcomeOf(error: unknown): Outcome;
  close(): Promise<void>;
}

export interface Extras {
  /** Stands for leader until one term of `work` is over, or until `stop` aborts. */
  leadOnce(key: string, work: Work, stop: AbortSignal): Promise<void>;
  /** Runs the work under the lock, and then swaps the lock for a ticket. */
  detach(job: Job, work: Work, life: number): Promise<string>;
  /** Runs the work under the ticket's lock. Rejects as busy if the ticket gives none. */
  resume(ticket: string, work: Work): Promise<void>;
}
