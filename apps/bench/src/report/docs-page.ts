import { readFile, writeFile } from 'node:fs/promises';
import { format, resolveConfig } from 'prettier';
import { HEADLINE } from '../options.js';
import { inRepository } from '../repository.js';
import { WORKLOADS } from '../workloads/workloads.js';
import { drawChart } from './chart.js';
import { fillMarkers, pageBlocks } from './page-blocks.js';
import { newestFirst, withResult, type Result, type ResultsByNode } from './results.js';

const RESULTS = inRepository('apps/bench/results.json');
const PAGE = inRepository('docs/performance.md');

/** Stores one workload's result beside the earlier ones, and rewrites the page from them all. */
export async function publish(workload: string, result: Result): Promise<void> {
  const earlier = JSON.parse(await readFile(RESULTS, 'utf8')) as ResultsByNode;
  const all = withResult(earlier, result.node.split('.')[0]!, workload, result);
  await writeFormatted(RESULTS, JSON.stringify(all, toSixDigits));
  await writePage(all);
}

/** Rewrites every figure and chart of docs/performance.md, and leaves its prose alone. */
async function writePage(all: ResultsByNode): Promise<void> {
  const [, results] = newestFirst(all)[0]!;
  for (const { name, title } of WORKLOADS) {
    const scores = results[name]?.scores;
    if (!scores || !HEADLINE.includes(name)) continue;
    await writeFile(inRepository(`docs/images/bench-${name}.svg`), drawChart(title, scores));
  }
  await writeFormatted(PAGE, fillMarkers(await readFile(PAGE, 'utf8'), pageBlocks(all)));
}

async function writeFormatted(filepath: string, text: string): Promise<void> {
  await writeFile(filepath, await format(text, { ...(await resolveConfig(filepath)), filepath }));
}

function toSixDigits(_key: string, value: unknown): unknown {
  return typeof value === 'number' ? Number(value.toPrecision(6)) : value;
}
