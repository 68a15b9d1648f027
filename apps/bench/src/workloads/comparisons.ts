import { FIELD } from '../contenders/contenders.js';
import { comparison, type Comparison } from './comparison.js';
import {
  confirmationsAreShared,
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

const definitions: Comparison[] = [
  { name: 'one-caller', title: 'One caller', ...ONE_CALLER, targets: [rateAtLeast(0.9)] },
  {
    name: 'distinct',
    title: '256 callers, distinct keys',
    ...MANY_CALLERS,
    targets: [rateAtLeast(3), redisCpuAtMost(0.5)],
  },
  {
    name: 'hot-empty',
    title: 'One key, 3 processes of 50 callers, empty work',
    load: { processes: 3, callers: 50, keys: 'one', work: 'empty' },
    usualSetting: { retryInterval: 100, autoPipelining: false },
    targets: [rateAtLeast(40)],
  },
  {
    name: 'hot-work',
    title: 'One key, 3 processes of 50 callers, 1 ms of work',
    load: { processes: 3, callers: 50, keys: 'one', work: '1 ms' },
    usualSetting: { retryInterval: 100, autoPipelining: false },
    roundLength: 2, // Even a fair lock takes a fifth of a second to serve each caller once.
    contenders: [...FIELD, 'no-lock'],
    targets: [rateAtLeast(1.1), shareOfUnlockedRate(0.9), p99WaitAtMost(0.2), underOneCommand],
  },
  {
    name: 'zipf',
    title: '1,000 keys with Zipf skew, 2 processes of 64 callers, 1 ms of work',
    load: { processes: 2, callers: 64, keys: 'zipf', work: '1 ms' },
    usualSetting: { retryInterval: 1, autoPipelining: true },
    targets: [rateAtLeast(1.5)],
  },
  {
    name: 'cluster',
    title: 'A three-primary Cluster, 256 callers, distinct keys',
    ...MANY_CALLERS,
    topology: 'cluster',
    contenders: FIELD.filter((name) => name !== 'murlock'), // It has no Cluster client.
    targets: [rateAtLeast(1.2)],
  },
  {
    name: 'far-one-caller',
    title: 'One caller, 1 ms from Redis',
    ...ONE_CALLER,
    topology: 'distant',
    roundLength: 0.5, // The distance sets the rate, and it hardly varies.
  },
  {
    name: 'far-distinct',
    title: '256 callers, distinct keys, 1 ms from Redis',
    ...MANY_CALLERS,
    topology: 'distant',
    roundLength: 0.75,
  },
  {
    name: 'replica',
    title: '256 callers, distinct keys, with a replica',
    ...MANY_CALLERS,
    topology: 'replicated',
    contenders: ['with-lock', 'with-lock-confirmed'],
    targets: [confirmationsAreShared],
  },
];

export const COMPARISONS: readonly Workload[] = definitions.map(comparison);
