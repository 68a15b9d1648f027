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

/** Findings are in the order of time. */
export interface Verdict {
  readonly checks: { readonly title: string; readonly violations: Finding[] }[];
  readonly violations: Finding[];
  readonly uncovered: Finding[];
}

export function judge(history: History, settings: Settings): Verdict {
  const uncovered: Finding[] = [];
  const checks = Object.entries(CHECKS)
    .filter(([, check]) => check !== fencesRise || settings.lock === 'ours')
    .map(([title, check]) => {
      const findings = check(history, settings).sort(byTime);
      uncovered.push(...findings.filter((finding) => finding.uncovered));
      return { title, violations: findings.filter((finding) => !finding.uncovered) };
    });
  const violations = checks.flatMap((check) => check.violations).sort(byTime);
  return { checks, violations, uncovered };
}

function byTime(a: Finding, b: Finding): number {
  return a.at - b.at;
}
