import { figure, percent, type Table } from './format.js';
import type { Results } from './results.js';

const RATES = [20_000, 200_000, 2_000_000];

/** Redis runs commands on one core. A shard is planned to use this much of it. */
const SHARD_LOAD = 0.5;

/** The workloads whose Redis CPU time a lock is projected, from the dearest traffic to the cheapest. */
const TRAFFIC: Record<string, string> = {
  'one-caller': 'one server, every lock sent alone',
  steady: 'one server, 20,000 a second from each process',
  distinct: 'one server, full batches',
  cluster: 'Cluster, full pipelines',
};

export function shardsFor(rate: number, microsecondsEach: number): number {
  return Math.ceil((rate * microsecondsEach) / 1e6 / SHARD_LOAD);
}

export function sizingTable(results: Results): Table {
  const rows = Object.entries(TRAFFIC).flatMap(([name, traffic]) => {
    const ours = results[name]?.scores?.find(({ contender }) => contender === 'with-lock');
    const cpu = (ours ?? results[name])?.redisCpu;
    if (cpu === undefined) return [];
    return [[traffic, figure(cpu), ...RATES.map((rate) => figure(shardsFor(rate, cpu)))]];
  });
  return [
    [
      `traffic, with each shard ${percent(SHARD_LOAD)} busy`,
      'Redis CPU a lock, µs',
      ...RATES.map((rate) => `shards for ${figure(rate)} a second`),
    ],
    ...rows,
  ];
}
