import type { CheckResults } from '../checks/run-checks.js';
import type { Span } from '../clock.js';
import type { History } from '../history/history.js';
import type { Settings } from '../settings.js';

export const TOPOLOGY_TITLES = { single: 'one Redis', sentinel: 'Sentinel', cluster: 'Cluster' };

export interface Result {
  readonly settings: Settings;
  readonly history: History;
  readonly checked: CheckResults;
}

/** From the first call to the end of the last. */
export function spanOf({ calls }: History): Span {
  return {
    from: calls[0]?.calledAt ?? 0,
    until: calls.reduce((last, { calledAt, ended }) => Math.max(last, ended?.at ?? calledAt), 0),
  };
}

export function titleOf(settings: Settings): string {
  const { lock, plainPg, topology, seed, ttl, confirmReplicas } = settings;
  return [
    lock === 'ours' ? 'nestjs-with-lock' : 'A bare SET NX lock',
    ` on ${TOPOLOGY_TITLES[topology]}`,
    confirmReplicas > 0 ? ' with confirmReplicas' : '',
    lock === 'ours' && plainPg ? ', with plain pg' : '',
    `, seed ${seed}, ${ttl / 1_000} s leases`,
  ].join('');
}
