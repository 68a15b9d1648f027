import { shared, type Span } from '../clock.js';
import { FAULTS } from '../faults/catalog.js';
import type { Call, History } from '../history/history.js';
import { stallsOf } from '../history/stalls.js';
import type { Settings } from '../settings.js';
import type { Finding } from './finding.js';
import { recoveryFrom } from './progress.js';

/**
 * The calls that ran while nothing was wrong: no fault had struck, or every worker and key had been
 * served since the last one. Work that a healthy Redis does, such as resharding, is no fault here.
 */
export function callsInCalm(history: History, settings: Settings): Call[] {
  const troubles: Span[] = history.faults
    .filter(({ name }) => !FAULTS[name].isHealthy)
    .map((fault) => ({
      // A fault's set-up may kill a worker, or starve a replica.
      from: fault.plannedAt,
      until: fault.until + recoveryFrom(fault, history, settings),
    }));
  const longStalls = history.stalls.filter(
    ({ from, until }) => until - from > settings.redisTimeout / 2,
  );
  return history.calls.filter(({ calledAt, ended, process }) => {
    if (!ended) return false;
    const span = { from: calledAt, until: ended.at };
    const stalls = stallsOf(process, { ...history, stalls: longStalls });
    return ![...troubles, ...stalls].some((trouble) => shared(trouble, span) > 0);
  });
}

/** A busy key is no failure. */
export function noFailureInCalm(history: History, settings: Settings): Finding[] {
  return callsInCalm(history, settings)
    .filter(({ ended }) => ended!.outcome !== 'done' && ended!.outcome !== 'busy')
    .map(({ id, ended }) => ({
      at: ended!.at,
      text: `${id} ended as ${ended!.outcome} while nothing was wrong: ${JSON.stringify(ended!.detail)}`,
    }));
}
