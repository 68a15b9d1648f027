import { FIELD } from '../contenders/contenders.js';
import type { Load } from '../worker/closed-loop.js';
import { comparison, type Comparison, type Entry } from './comparison.js';
import {
  confirmationsAreShared,
  p99WaitAtMost,
  rateAtLeast,
  redisCpuAtMost,
  shareOfUnlockedRate,
  underOneCommand,
  variantRateAtLeast,
  variantRedisCpuAtMost,
  variantScriptTimeAtMost,
  writerWaitUnder,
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

const READERS: Load = { ...MANY_CALLERS.load, keys: 'one', sharing: 'withReadLock' };
const TURNS: Load = { processes: 1, callers: 1, keys: 'one', work: 'empty' };

/** With no lock the work runs back to back, which is the most that a lock on one key allows. */
const WORK_ALONE: Entry = {
  contender: 'no-lock',
  load: { processes: 1, callers: 1, keys: 'one', work: '1 ms' },
};

function ours(variant: string, difference: Pick<Entry, 'load' | 'topology'> = {}): Entry {
  return { contender: 'with-lock', variant, ...difference };
}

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
  {
    name: 'replica',
    title: '256 callers, distinct keys, with a replica',
    ...MANY_CALLERS,
    topology: 'replicated',
    entries: ['with-lock', 'with-lock-confirmed'],
    targets: [confirmationsAreShared],
  },
  {
    name: 'evicting',
    title: '256 callers, distinct keys, on a server that may evict',
    ...MANY_CALLERS,
    entries: [ours('noeviction'), ours('volatile-lru', { topology: 'evicting' })],
    targets: [variantRateAtLeast('volatile-lru', 0.7, 'noeviction')],
  },
  {
    name: 'readers',
    title: '256 readers of one key',
    load: READERS,
    entries: [
      ours('distinct keys', MANY_CALLERS),
      ours('readers'),
      ours('with a local writer', { load: { ...READERS, writer: 'local' } }),
      ours('with a remote writer', { load: { ...READERS, writer: 'remote' } }),
    ],
    targets: [
      variantRateAtLeast('readers', 1, 'distinct keys'),
      writerWaitUnder(50, 'with a local writer'),
      writerWaitUnder(50, 'with a remote writer'),
    ],
  },
  {
    name: 'turns',
    title: '5 and 160 apps take turns on one key',
    load: TURNS,
    entries: [5, 160].map((apps) =>
      ours(`${apps} apps`, { load: { ...TURNS, apps, callers: apps } }),
    ),
    targets: [
      variantRedisCpuAtMost('160 apps', 2, '5 apps'),
      variantScriptTimeAtMost('160 apps', 2, '5 apps'),
    ],
  },
];

export const COMPARISONS: readonly Workload[] = definitions.map(comparison);
