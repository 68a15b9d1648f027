import { FIELD } from '../contenders/contenders.js';
import type { Load } from '../worker/closed-loop.js';
import { comparison, type Comparison } from './comparison.js';
import type { Workload } from './workload.js';

const ONE_CALLER: Load = { processes: 1, callers: 1, keys: 'distinct', work: 'empty' };
const MANY_CALLERS: Load = { ...ONE_CALLER, callers: 256 };
const ONE_KEY: Load = { processes: 3, callers: 50, keys: 'one', work: 'empty' };

const definitions: Comparison[] = [
  { name: 'one-caller', title: 'One caller', load: ONE_CALLER, contenders: [...FIELD, 'floor'] },
  { name: 'distinct', title: '256 callers, distinct keys', load: MANY_CALLERS },
  { name: 'hot-empty', title: 'One key, 150 callers, empty work', load: ONE_KEY },
  {
    name: 'hot-work',
    title: 'One key, 150 callers, 1 ms of work',
    load: { ...ONE_KEY, work: '1 ms' },
    roundLength: 2, // Even a fair lock takes a fifth of a second to serve each caller once.
  },
  {
    name: 'zipf',
    title: '1,000 skewed keys, 128 callers, 1 ms of work',
    load: { processes: 2, callers: 64, keys: 'zipf', work: '1 ms' },
  },
  {
    name: 'semaphore',
    title: 'A limit of 8, 150 callers, 5 ms of work',
    load: { ...ONE_KEY, work: '5 ms', hasLimit: true },
    roundLength: 3, // The end of a round cuts the longest waits short.
    contenders: ['with-lock', 'redis-semaphore'],
  },
  {
    name: 'cluster',
    title: 'Cluster, 256 callers, distinct keys',
    load: MANY_CALLERS,
    topology: 'cluster',
    contenders: FIELD.filter((name) => name !== 'murlock'), // It has no Cluster client.
  },
  {
    name: 'far-one-caller',
    title: 'One caller, 1 ms from Redis',
    load: ONE_CALLER,
    topology: 'distant',
    roundLength: 0.75, // The distance sets the rate, and it hardly varies.
  },
  {
    name: 'far-distinct',
    title: '256 callers, distinct keys, 1 ms from Redis',
    load: MANY_CALLERS,
    topology: 'distant',
  },
];

export const COMPARISONS: readonly Workload[] = definitions.map(comparison);
