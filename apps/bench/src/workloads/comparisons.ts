import { FIELD } from '../contenders/contenders.js';
import { comparison, type Comparison, type Entry } from './comparison.js';
import {
  p99WaitAtMost,
  rateAtLeast,
  redisCpuAtMost,
  shareOfUnlockedRate,
  underOneCommand,
} from './targets.js';
import type { Workload } from './workload.js';

type Shape = Pick<Comparison, 'load' | 'usualSetting'>;

const ONE_CALLER: Shape = {
  load: { processes: 1, callers: 1, keys: 'distinct', work: 'empty' },
  usualSetting: { autoPipelining: false },
};

const MANY_CALLERS: Shape = {
  load: { processes: 1, callers: 256, keys: 'distinct', work: 'empty' },
  usualSetting: { autoPipelining: true },
};

/** With no lock the work runs back to back, which is the most that a lock on one key allows. */
const WORK_ALONE: Entry = {
  contender: 'no-lock',
  load: { processes: 1, callers: 1, keys: 'one', work: '1 ms' },
};

const definitions: Comparison[] = [
  {
    name: 'one-caller',
    title: 'One caller',
    ...ONE_CALLER,
    entries: [...FIELD, 'floor'],
    targets: [rateAtLeast(0.9)],
  },
  {
    name: 'distinct',
    title: '256 callers, distinct keys',
    ...MANY_CALLERS,
    targets: [rateAtLeast(3.5), redisCpuAtMost(0.5)],
  },
  {
    name: 'hot-empty',
    title: 'One key, 150 callers, empty work',
    load: { processes: 3, callers: 50, keys: 'one', work: 'empty' },
    usualSetting: { retryInterval: 100, autoPipelining: false },
    targets: [rateAtLeast(45)],
  },
  {
    name: 'hot-work',
    title: 'One key, 150 callers, 1 ms of work',
    load: { processes: 3, callers: 50, keys: 'one', work: '1 ms' },
    usualSetting: { retryInterval: 100, autoPipelining: false },
    roundLength: 2, // Even a fair lock takes a fifth of a second to serve each caller once.
    entries: [...FIELD, WORK_ALONE],
    targets: [rateAtLeast(1.1), shareOfUnlockedRate(0.9), p99WaitAtMost(0.2), underOneCommand],
  },
  {
    name: 'zipf',
    title: '1,000 skewed keys, 128 callers, 1 ms of work',
    load: { processes: 2, callers: 64, keys: 'zipf', work: '1 ms' },
    usualSetting: { retryInterval: 1, autoPipelining: true },
    targets: [rateAtLeast(1.5)],
  },
  {
    name: 'semaphore',
    title: 'A limit of 8, 150 callers, 5 ms of work',
    load: { processes: 3, callers: 50, keys: 'one', work: '5 ms', sharing: 'withPlace' },
    usualSetting: { retryInterval: 10, autoPipelining: false },
    roundLength: 3, // The end of a round cuts the longest waits short.
    entries: ['with-lock', 'redis-semaphore'],
    targets: [rateAtLeast(1), p99WaitAtMost(0.2)],
  },
  {
    name: 'cluster',
    title: 'Cluster, 256 callers, distinct keys',
    ...MANY_CALLERS,
    topology: 'cluster',
    entries: FIELD.filter((name) => name !== 'murlock'), // It has no Cluster client.
    targets: [rateAtLeast(1.15), redisCpuAtMost(1.8)],
  },
  {
    name: 'far-one-caller',
    title: 'One caller, 1 ms from Redis',
    ...ONE_CALLER,
    topology: 'distant',
    roundLength: 0.75, // The distance sets the rate, and it hardly varies.
  },
  {
    name: 'far-distinct',
    title: '256 callers, distinct keys, 1 ms from Redis',
    ...MANY_CALLERS,
    topology: 'distant',
  },
];

export const COMPARISONS: readonly Workload[] = definitions.map(comparison);
