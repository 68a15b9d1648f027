import type { Holds } from './hold-log.js';
import { percentile } from './statistics.js';

/** What one round shows of one contender. */
export interface Figures {
  /** Locks a second. */
  readonly rate: number;
  /** Milliseconds from the call to the start of its work. */
  readonly p99Wait: number;
  /** Microseconds a lock. */
  readonly redisCpu: number;
}

export interface Round {
  readonly holds: Holds;
  readonly startAt: number;
  readonly seconds: number;
}

/** The rate counts the work that ended within the round. Waits and costs count every call. */
export function toFigures({ holds, startAt, seconds }: Round, redisCpu: number): Figures {
  const endAt = startAt + seconds * 1000;
  const inTime = holds.left.filter((left) => left >= startAt && left < endAt).length;
  const waits = holds.entered.map((time, row) => time - holds.asked[row]!).sort();
  return {
    rate: inTime / seconds,
    p99Wait: percentile(waits, 99),
    redisCpu: redisCpu / holds.key.length,
  };
}
