import type { Random } from '../random.js';
import type { Settings } from '../settings.js';

export interface Job {
  readonly keys: string[];
  readonly wait: number;
  /** The time between the read and the write. */
  readonly work: number;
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
    };
    // A burst makes the process hand the key from one of its own calls to the next.
    const works = random.chance(0.1) ? [0, 0, 0] : [workTime(random, ttl)];
    return { pause, jobs: works.map((work) => ({ ...job, work })) };
  },
};

function workTime(random: Random, ttl: number): number {
  if (random.chance(0.004)) return 1.2 * ttl;
  if (random.chance(0.015)) return random.between([0.4, 0.7]) * ttl;
  return random.between([0, 20]);
}
