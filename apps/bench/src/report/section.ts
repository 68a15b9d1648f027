import type { Summary } from '../harness/statistics.js';

/** A header row, then the body. */
export type Table = readonly (readonly string[])[];

export interface Verdict {
  readonly target: string;
  readonly measured: string;
  readonly met: boolean;
}

export interface Bar {
  readonly label: string;
  readonly role: 'ours' | 'peer' | 'reference';
  readonly rate: Summary;
}

/** The outcome of one workload. */
export interface Section {
  readonly table: Table;
  readonly notes: readonly string[];
  readonly verdicts: readonly Verdict[];
  readonly bars?: readonly Bar[];
  /** Our microseconds of Redis CPU time a lock, for the sizing table. */
  readonly redisCpu?: number;
}

export interface NamedSection extends Section {
  readonly name: string;
  readonly title: string;
}
