import type { InfoField } from '../../redis/client/replies.js';
import { failed, ok, weak, type CheckResult } from './results.js';

const OLDEST_VERSION = '6.0';

export function checkVersion(primaries: readonly InfoField[]): CheckResult {
  const names = distinct(primaries, (info) => {
    const valkey = info('valkey_version');
    const redis = info('redis_version');
    return valkey ? `Valkey ${valkey}` : redis ? `Redis ${redis}` : 'Not shown';
  });
  const detail = `${names.join(' and ')}${primaries.length > 1 ? `, on ${primaries.length} primaries` : ''}.`;
  const isTooOld = (info: InfoField): boolean =>
    (info('redis_version') ?? OLDEST_VERSION).localeCompare(OLDEST_VERSION, 'en', {
      numeric: true,
    }) < 0;
  return primaries.some(isTooOld)
    ? failed(detail, `Use Redis ${OLDEST_VERSION} or later.`)
    : ok(detail);
}

/** Held keys are safe under every policy, so this mostly says what the policy costs. */
export function checkEviction(primaries: readonly InfoField[], limitation: string): CheckResult {
  if (limitation) return weak(limitation, 'Use that prefix, or a policy other than allkeys.');
  const policies = distinct(primaries, (info) => info('maxmemory_policy') ?? 'Not shown');
  const named = policies.join(' and ');
  if (policies.every((policy) => policy === 'noeviction')) return ok(`${named}.`);
  const pause = policies.some((policy) => policy.startsWith('allkeys'))
    ? ', and a full Redis can pause grants'
    : '';
  return ok(
    `${named}. Held keys are safe from eviction, but a lock costs Redis more than under noeviction${pause}.`,
  );
}

export function checkReplicas(
  primaries: readonly InfoField[],
  confirmReplicas: number,
): CheckResult {
  const counts = primaries.map((info) => Number(info('connected_slaves')));
  const fewest = Math.min(...counts);
  if (Number.isNaN(fewest)) return ok('Not shown.');
  const detail = primaries.length > 1 ? `At least ${fewest} for each primary` : String(fewest);
  if (fewest < confirmReplicas) {
    return failed(
      `${detail}, and confirmReplicas is ${confirmReplicas}.`,
      'Add replicas, or lower confirmReplicas.',
    );
  }
  return ok(
    fewest === 0
      ? `${detail}. While a primary without one is away, its keys can't be locked.`
      : `${detail}. After a failover, grants pause until all apps are back.`,
  );
}

function distinct(primaries: readonly InfoField[], read: (info: InfoField) => string): string[] {
  return [...new Set(primaries.map(read))];
}
