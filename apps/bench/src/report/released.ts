import type { ContenderName } from '../contenders/contenders.js';
import { percentile, summarize } from '../harness/statistics.js';
import { figure, markdownTable } from './format.js';

/** How many times the released version's rate ours must reach. In any other workload it is 1. */
const TARGETS: Record<string, number> = { 'one-caller': 1.1, distinct: 1.1, route: 1.1 };

interface Standing {
  readonly contender: ContenderName;
  readonly rounds: readonly { readonly rate: number }[];
}

/** Our rate and the released version's, in the same round. */
export type Pair = readonly [ours: number, released: number];

/** None if the released version did not run. */
export function pairsOf(standings: readonly Standing[]): Pair[] {
  const roundsOf = (name: ContenderName): Standing['rounds'] =>
    standings.find(({ contender }) => contender === name)?.rounds ?? [];
  const ours = roundsOf('with-lock');
  return roundsOf('released').map(({ rate }, round) => [ours[round]!.rate, rate]);
}

/** A row for each workload. Its ratio is the median of the pairs' ratios. */
export function releasedTable(
  workloads: readonly [name: string, pairs: readonly Pair[]][],
): string {
  const rows = workloads.map(([name, pairs]) => {
    const ratios = pairs.map(([ours, released]) => ours / released);
    const { median } = summarize(ratios);
    const sorted = Float64Array.from(ratios).sort();
    const target = TARGETS[name] ?? 1;
    return [
      name,
      figure(summarize(pairs.map(([, released]) => released)).median),
      `${median.toFixed(3)}×`,
      [25, 75].map((rank) => percentile(sorted, rank).toFixed(3)).join(' to '),
      `${target}×`,
      median >= target ? 'met' : 'missed',
    ];
  });
  const header = [
    'workload',
    'released, a second',
    'ours to it',
    'middle half',
    'target',
    'outcome',
  ];
  return markdownTable([header, ...rows]);
}
