import type { NodeProcess } from '@app/dev-servers';
import type { Fleet } from '../fleet.js';

export interface Side {
  /** Whether it has the race's remedy. It also keeps the two sides' users and sales apart. */
  name: 'without' | 'with';
  /** The points service, which sets every race up and reads back what it left. */
  service: Fleet;
  /** Takes the writes that race. */
  writers: Fleet;
  cache: Fleet;
  /** A process whose earn waits, after its read, to be frozen and thawed. */
  freezer: { process: NodeProcess; routes: Fleet };
}

export type Counts = Record<string, number>;

export interface Race {
  name: string;
  remedy: 'the lock' | 'the fence';
  /** The counts of a run in which nothing went wrong. */
  expected: Counts;
  run(side: Side): Promise<Counts>;
}
