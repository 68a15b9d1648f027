import type { Manner } from '../history/events.js';
import type { Random } from '../random.js';
import { CATALOG, CHANCE_OF_TRANSACTION, LONG_TTL, POOL, type Settings } from '../settings.js';

export interface Job extends Manner {
  readonly keys: string[];
  readonly wait: number;
  /** The time between the read and the write. */
  readonly work: number;
  /** Whether its read and its write in PostgreSQL share a transaction. */
  readonly inTransaction?: boolean;
}

/** A caller pauses, starts these jobs side by side, and waits for them all. */
export interface Step {
  readonly pause: number;
  readonly jobs: Job[];
}

export interface Workload {
  readonly callers: number;
  next(random: Random, settings: Settings): Step;
}

export const CLASSIC: Workload = {
  callers: 1,
  next: (random, { keys, ttl }) => ({
    pause: random.between([0, 20]),
    jobs: [{ keys: [...keys], wait: 5 * ttl, work: 50 }],
  }),
};

export const MIXED: Workload = {
  callers: 3,
  next(random, { keys, ttl }) {
    const pause = random.between([100, 500]);
    const job = {
      keys: random.shuffle(keys).slice(0, random.chance(0.2) ? random.pick([2, 3]) : 1),
      wait: random.pick([0, ttl / 8, ttl / 8, ttl / 2, 2 * ttl].map(Math.round)),
      ttl: leaseTime(random, ttl),
      inTransaction: random.chance(CHANCE_OF_TRANSACTION),
    };
    // A burst makes the process hand the key from one of its own calls to the next.
    const works = random.chance(0.1) ? [0, 0, 0] : [workTime(random, ttl)];
    return { pause, jobs: works.map((work) => ({ ...job, work })) };
  },
};

/** Calls that share a key. Each works long enough to meet others there. */
export const SHARED: Workload = {
  callers: 1,
  next(random, { ttl }) {
    const job = (key: string, manner: Manner): Job => ({
      keys: [key],
      wait: Math.round(ttl / 2),
      ttl: leaseTime(random, ttl),
      work: random.chance(0.05) ? random.between([0.4, 1.5]) * ttl : random.between([50, 400]),
      ...manner,
    });
    const jobs = [
      job(POOL.key, { limit: POOL.limit, weight: random.pick([1, 1, 2]) }),
      job(CATALOG, random.chance(0.8) ? { mode: 'shared' } : {}),
    ];
    return { pause: random.between([100, 500]), jobs };
  },
};

function leaseTime(random: Random, ttl: number): number {
  return random.chance(0.1) ? LONG_TTL * ttl : ttl;
}

function workTime(random: Random, ttl: number): number {
  if (random.chance(0.004)) return 1.2 * ttl;
  if (random.chance(0.015)) return random.between([0.4, 0.7]) * ttl;
  return random.between([0, 20]);
}
