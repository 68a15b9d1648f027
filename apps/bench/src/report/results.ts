import type { ContenderName } from '../contenders/contenders.js';
import type { Summary } from '../harness/statistics.js';
import { HEADLINE } from '../options.js';

/** The medians of one contender's rounds. */
export interface Score {
  readonly contender: ContenderName;
  readonly rate: Summary;
  readonly p99Wait: number;
  readonly redisCpu: number;
}

/** What is published of one workload's run. */
export interface Result {
  readonly machine: string;
  readonly node: string;
  readonly date: string;
  readonly rounds: number;
  readonly seconds: number;
  /** The lines of its table and note, in Markdown. */
  readonly text: readonly string[];
  /** Of a comparison. */
  readonly scores?: readonly Score[];
  /** Ours, in microseconds a lock, where there are no scores. */
  readonly redisCpu?: number;
}

/** By workload. */
export type Results = Readonly<Record<string, Result>>;

/** The content of apps/bench/results.json, by Node's major version. */
export type ResultsByNode = Readonly<Record<string, Results>>;

export function newestFirst(all: ResultsByNode): [node: string, results: Results][] {
  return Object.entries(all).sort(([a], [b]) => Number(b) - Number(a));
}

/** Adds or replaces one result. Of any Node but the newest, only the headline workloads are kept. */
export function withResult(
  all: ResultsByNode,
  node: string,
  workload: string,
  result: Result,
): ResultsByNode {
  const versions = newestFirst({ ...all, [node]: { ...all[node], [workload]: result } });
  return Object.fromEntries(
    versions.map(([version, results], index) => {
      const kept = Object.entries(results).filter(
        ([name]) => index === 0 || HEADLINE.includes(name),
      );
      return [version, Object.fromEntries(kept)];
    }),
  );
}
