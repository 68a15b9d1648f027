import { CONTENDERS, FIELD } from '../contenders/contenders.js';
import { HEADLINE } from '../options.js';
import { COMPARISONS } from '../workloads/comparisons.js';
import { WORKLOADS } from '../workloads/workloads.js';
import { figure, markdownTable, type Table } from './format.js';
import { newestFirst, type Results, type ResultsByNode, type Score } from './results.js';
import { sizingTable } from './sizing.js';

type Figure = (score: Score) => number;

const rateOf: Figure = ({ rate }) => rate.median;

/**
 * The generated parts of docs/performance.md, by their markers. The comparisons share two tables,
 * and each other workload has its own. All but the headline is from the newest Node.
 */
export function pageBlocks(all: ResultsByNode): Record<string, string> {
  const [, results = {}] = newestFirst(all)[0] ?? [];
  const others = WORKLOADS.filter((workload) => !COMPARISONS.includes(workload)).map(
    ({ name }) => [name, results[name]?.text.join('\n') ?? 'Not measured yet.'] as const,
  );
  return {
    machine: machineSentence(all),
    headline: markdownTable(headlineTable(all)),
    rates: markdownTable(ratesTable(results)),
    costs: markdownTable(costsTable(results)),
    sizing: markdownTable(sizingTable(results)),
    ...Object.fromEntries(others),
  };
}

/** Replaces what stands between `<!-- bench:name -->` and `<!-- /bench:name -->`, for each name. */
export function fillMarkers(page: string, blocks: Readonly<Record<string, string>>): string {
  return Object.entries(blocks).reduce((text, [name, block]) => {
    const opening = `<!-- bench:${name} -->`;
    const closing = `<!-- /bench:${name} -->`;
    const start = text.indexOf(opening);
    const end = text.indexOf(closing, start);
    if (start < 0 || end < 0) throw new Error(`The page lacks ${opening} or ${closing}`);
    return `${text.slice(0, start)}${opening}\n\n${block}\n\n${text.slice(end)}`;
  }, page);
}

/** It names a second machine only if some of the results come from one. */
function machineSentence(all: ResultsByNode): string {
  const results = newestFirst(all).flatMap(([, ofNode]) => Object.values(ofNode));
  const distinct = (field: 'machine' | 'node'): string[] => [
    ...new Set(results.map((result) => result[field])),
  ];
  return `Measured with Node ${distinct('node').join(' and ')} on ${distinct('machine').join(', and on ')}.`;
}

function headlineTable(all: ResultsByNode): Table {
  const versions = newestFirst(all);
  const rows = COMPARISONS.filter(({ name }) => HEADLINE.includes(name)).map(({ name, title }) => [
    title,
    ...versions.flatMap(([, results]) => {
      const scores = results[name]?.scores;
      return scores ? [figure(ours(scores, rateOf)), rateRatio(scores)] : ['', ''];
    }),
  ]);
  const titles = versions.flatMap(([node]) => [`Node ${node}, locks a second`, 'to the best peer']);
  return [['workload', ...titles], ...rows];
}

function ratesTable(results: Results): Table {
  const columns = [...FIELD, 'floor' as const];
  const labels = columns.map((name) => CONTENDERS[name].label);
  const rows = rowsOf(results, (scores) => [
    ...columns.map((name) => {
      const score = scores.find(({ contender }) => contender === name);
      return score ? figure(rateOf(score)) : '';
    }),
    rateRatio(scores),
  ]);
  return [['locks a second', ...labels, 'to the best peer'], ...rows];
}

function costsTable(results: Results): Table {
  const costs: Figure[] = [({ p99Wait }) => p99Wait, ({ redisCpu }) => redisCpu];
  const rows = rowsOf(results, (scores) =>
    costs.flatMap((cost) => [ours(scores, cost), Math.min(...peers(scores, cost))].map(figure)),
  );
  return [['workload', 'p99 wait, ms', 'best peer', 'Redis CPU a lock, µs', 'best peer'], ...rows];
}

function rowsOf(results: Results, cells: (scores: readonly Score[]) => string[]): string[][] {
  return COMPARISONS.flatMap(({ name, title }) => {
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
