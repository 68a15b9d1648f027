import { CONTENDERS, FIELD } from '../contenders/contenders.js';
import { HEADLINE } from '../options.js';
import type { Workload } from '../workloads/workload.js';
import { figure, markdownTable } from './format.js';
import { newestFirst, type Results, type ResultsByNode } from './results.js';
import type { Score, Table } from './section.js';
import { sizingTable } from './sizing.js';

type Figure = (score: Score) => number;

const rateOf: Figure = ({ rate }) => rate.median;

/**
 * The generated parts of docs/performance.md, by their markers. The workloads that have peers share
 * two tables, and each of the others has its own. All but the headline is from the newest Node.
 */
export function pageBlocks(
  all: ResultsByNode,
  workloads: readonly Workload[],
): Record<string, string> {
  const [, results = {}] = newestFirst(all)[0] ?? [];
  const races = workloads.filter(hasPeers);
  const headline = workloads.filter(({ name }) => HEADLINE.includes(name));
  const others = workloads
    .filter((workload) => !hasPeers(workload))
    .map(({ name }) => [name, results[name]?.text.join('\n') ?? 'Not measured yet.'] as const);
  return {
    machine: machines(all),
    headline: markdownTable(headlineTable(all, headline)),
    rates: markdownTable(ratesTable(results, races)),
    costs: markdownTable(costsTable(results, races)),
    sizing: markdownTable(sizingTable(results)),
    ...Object.fromEntries(others),
  };
}

function hasPeers({ contenders }: Workload): boolean {
  return contenders.some((name) => CONTENDERS[name].role === 'peer');
}

function machines(all: ResultsByNode): string {
  const lines = newestFirst(all).flatMap(([, results]) =>
    Object.values(results).map(({ machine }) => `- ${machine}`),
  );
  return [...new Set(lines)].join('\n');
}

function headlineTable(all: ResultsByNode, workloads: readonly Workload[]): Table {
  const versions = newestFirst(all);
  const rows = workloads.map(({ name, title }) => [
    title,
    ...versions.flatMap(([, results]) => {
      const scores = results[name]?.scores;
      return scores ? [figure(ours(scores, rateOf)), rateRatio(scores)] : ['', ''];
    }),
  ]);
  const titles = versions.flatMap(([node]) => [`Node ${node}, locks a second`, 'to the best peer']);
  return [['workload', ...titles], ...rows];
}

function ratesTable(results: Results, workloads: readonly Workload[]): Table {
  const columns = [...FIELD, 'floor' as const];
  const labels = columns.map((name) => CONTENDERS[name].label);
  const rows = rowsOf(results, workloads, (scores) => [
    ...columns.map((name) => {
      const score = scores.find(({ contender }) => contender === name);
      return score ? figure(rateOf(score)) : '';
    }),
    rateRatio(scores),
  ]);
  return [['locks a second', ...labels, 'to the best peer'], ...rows];
}

function costsTable(results: Results, workloads: readonly Workload[]): Table {
  const costs: Figure[] = [({ p99Wait }) => p99Wait, ({ redisCpu }) => redisCpu];
  const rows = rowsOf(results, workloads, (scores) =>
    costs.flatMap((cost) => [ours(scores, cost), Math.min(...peers(scores, cost))].map(figure)),
  );
  return [['workload', 'p99 wait, ms', 'best peer', 'Redis CPU a lock, µs', 'best peer'], ...rows];
}

function rowsOf(
  results: Results,
  workloads: readonly Workload[],
  cells: (scores: readonly Score[]) => string[],
): string[][] {
  return workloads.flatMap(({ name, title }) => {
    const scores = results[name]?.scores;
    return scores ? [[title, ...cells(scores)]] : [];
  });
}

function rateRatio(scores: readonly Score[]): string {
  return `${figure(ours(scores, rateOf) / Math.max(...peers(scores, rateOf)))}×`;
}

function ours(scores: readonly Score[], of: Figure): number {
  return of(scores.find(({ contender }) => contender === 'with-lock')!);
}

function peers(scores: readonly Score[], of: Figure): number[] {
  return scores.filter(({ contender }) => CONTENDERS[contender].role === 'peer').map(of);
}
