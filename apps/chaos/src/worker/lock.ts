import type { Outcome, PerKey } from '../history/events.js';

export interface Held {
  readonly fences: PerKey;
  assertHeld(): void;
}

/** The lock on trial. */
export interface Lock {
  run(keys: string[], wait: number, work: (held: Held) => Promise<void>): Promise<void>;
  outcomeOf(error: unknown): Outcome;
  close(): Promise<void>;
}
