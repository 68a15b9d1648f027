import type { History } from '../history/history.js';
import type { Settings } from '../settings.js';
import { noFailureInCalm } from './calm.js';
import { limitHolds, oneHolder, oneLeader, writerIsAlone } from './exclusion.js';
import { fencesRise } from './fences.js';
import type { Check, Finding } from './finding.js';
import { holdersKeepTheirLocks, noLostUpdateInReach } from './kept-locks.js';
import { nothingLeft } from './leftovers.js';
import { noLostUpdate } from './lost-updates.js';
import { onTime } from './on-time.js';
import { trueOutcomes } from './outcomes.js';
import { progressResumes } from './progress.js';
import { ticketWorksOnce } from './tickets.js';
import { noTickIsMissedInSilence, noTickRunsTwice } from './ticks.js';

const OF_ANY_LOCK: Record<string, Check> = {
  'One valid holder at a time': oneHolder,
  'PostgreSQL loses no update': noLostUpdate,
  'A holder in reach keeps its lock': holdersKeepTheirLocks,
  'Holders in reach need no fence': noLostUpdateInReach,
  'Every call ends on time': onTime,
  'Every outcome is true': trueOutcomes,
  'No call fails while nothing is wrong': noFailureInCalm,
  'Progress resumes': progressResumes,
  'Nothing is left behind': nothingLeft,
};

const OF_FENCES: Record<string, Check> = { 'Fences rise': fencesRise };

const OF_SHARING: Record<string, Check> = {
  'A limit is never exceeded': limitHolds,
  'A writer is alone': writerIsAlone,
  'One process leads': oneLeader,
  'A ticket works once': ticketWorksOnce,
  'No tick runs twice': noTickRunsTwice,
  'No tick is missed in silence': noTickIsMissedInSilence,
};

/** Violations are in the order of time. */
export interface CheckResults {
  readonly checks: { readonly title: string; readonly violations: Finding[] }[];
  readonly violations: Finding[];
}

export function runChecks(history: History, settings: Settings): CheckResults {
  const checks = Object.entries({
    ...OF_ANY_LOCK,
    ...(settings.lock === 'ours' && OF_FENCES),
    ...(settings.sharing && OF_SHARING),
  }).map(([title, check]) => ({ title, violations: inOrder(check(history, settings)) }));
  return { checks, violations: inOrder(checks.flatMap(({ violations }) => violations)) };
}

function inOrder(findings: Finding[]): Finding[] {
  return findings.toSorted((a, b) => a.at - b.at);
}
