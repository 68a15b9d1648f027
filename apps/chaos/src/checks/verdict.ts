import type { History } from '../history/history.js';
import type { Settings } from '../settings.js';
import { fencesRise } from './fences.js';
import type { Check, Finding } from './finding.js';
import { nothingLeft } from './leftovers.js';
import { noLostUpdate } from './lost-updates.js';
import { onTime } from './on-time.js';
import { oneHolder } from './one-holder.js';
import { trueOutcomes } from './outcomes.js';
import { progressResumes } from './progress.js';

const CHECKS: Record<string, Check> = {
  'One valid holder at a time': oneHolder,
  'Fences rise': fencesRise,
  'No acknowledged write is lost': noLostUpdate,
  'Every call ends on time': onTime,
  'Every outcome is true': trueOutcomes,
  'Progress resumes': progressResumes,
  'Nothing is left behind': nothingLeft,
};

/** In the order of time. */
export interface Findings {
  readonly violations: Finding[];
  readonly uncovered: Finding[];
}

export interface Verdict extends Findings {
  readonly checks: (Findings & { readonly title: string })[];
}

export function judge(history: History, settings: Settings): Verdict {
  const checks = Object.entries(CHECKS)
    .filter(([, check]) => check !== fencesRise || settings.lock === 'ours')
    .map(([title, check]) => ({ title, ...separate(check(history, settings)) }));
  const all = checks.flatMap(({ violations, uncovered }) => [...violations, ...uncovered]);
  return { checks, ...separate(all) };
}

function separate(findings: Finding[]): Findings {
  const sorted = findings.toSorted((a, b) => a.at - b.at);
  return {
    violations: sorted.filter(({ uncovered }) => !uncovered),
    uncovered: sorted.filter(({ uncovered }) => uncovered),
  };
}
