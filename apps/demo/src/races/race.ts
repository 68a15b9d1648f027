import type { Fleet } from '../fleet.js';

export interface Side {
  /** Also keeps the two sides' users and sales apart. */
  name: 'unlocked' | 'locked';
  /** The points service, which sets every race up and reads back what it left. */
  service: Fleet;
  /** Takes the writes that race. */
  writers: Fleet;
  cache: Fleet;
}

export type Counts = Record<string, number>;

export interface Race {
  name: string;
  /** The counts of a run in which nothing went wrong. */
  expected: Counts;
  run(side: Side): Promise<Counts>;
}
